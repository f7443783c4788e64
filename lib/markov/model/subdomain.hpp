#pragma once

#include <memory>

#include "markov/model/block.hpp"

namespace dist::markov {

// A linked Block that owns its Layout, and those arrays that are not a constant model's.
// Constructing one is collective.
class Subdomain : public Block {
 public:
  // Takes the model over, and turns its next states into slots.
  Subdomain(Group& group, Model model, Numbering numbering = Numbering::ascending,
            ExchangeKind kind = ExchangeKind::halo);
  // For a model whose next states are this layout's slots already.
  Subdomain(Model model, Layout own_layout);
  // Reads the arrays of `view`, which must outlive it, and copies only what has to change. With
  // ghosts last, every row gets transitions of its own too.
  Subdomain(Group& group, const Block& view, Numbering numbering = Numbering::ascending);

  Subdomain(Subdomain&&) = default;
  Subdomain& operator=(Subdomain&&) = default;
  ~Subdomain() = default;

  // What it owns. Its next states are slots.
  const Model& model() const { return model_; }
  Model& model() { return model_; }

 private:
  Model model_;
  std::unique_ptr<Layout> layout_;
};

}  // namespace dist::markov
