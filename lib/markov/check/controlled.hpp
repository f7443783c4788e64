#pragma once

#include "markov/check/product_model.hpp"
#include "markov/check/queries.hpp"

// A model under a controller that is given.

namespace dist::markov {

// The steps of a Product in which the controller chooses. A state with one row needs no move, and
// any other that lacks one stays put.
class Follower {
 public:
  // The controller must be sorted, and both must outlive it.
  Follower(const Block& graph, const Controller& controller);

  void operator()(Product::Member member, std::vector<Product::Step>& steps) const;
  // Places in the controller's moves.
  std::span<const Index> moves_at(Product::Member member) const;
  // Collective. All states, unless some lack a move: then the choices that have one, and the
  // initial states.
  std::vector<Index> seeds(const std::vector<bool>& initial) const;

 private:
  const Block& graph_;
  const Controller& controller_;
  Lists<Index> moves_of_;
  Index last_stage_ = 0;
};

// Collective. From actions to rows. The lines' states are the rank's own, counted from 0.
// refuse(line) throws, for an action that its state lacks.
Controller controller_of(const Block& graph, const PolicyTable& table,
                         const std::function<void(const PolicyTable::Line&)>& refuse);
// And back. Each line's state is the item of `numbers` for it, and is left out if that is negative.
PolicyTable table_of(const Block& graph, const Controller& controller,
                     std::span<const Index> numbers);

// Collective. Drops the moves that no run from an initial state makes.
void keep_reached(const Block& graph, const std::vector<bool>& initial, Controller& controller);

// The chain of a model under a controller.
class ControlledModel {
 public:
  // Collective. The original must outlive it.
  ControlledModel(const logic::LabelledModel& original, Controller controller);

  const logic::LabelledModel& model() const { return model_; }
  Product::Member member(Index pair) const { return pairs_.product().member(pair); }
  // The moves that it makes, each with the item of `values` for its pair.
  Controller with_values(std::span<const double> values) const;

 private:
  Controller controller_;
  Follower follower_;
  ProductModel pairs_;
  logic::LabelledModel model_;
};

// Collective. Refuses the question if its answer depends on a state where the controller gave no
// action.
void require_actions(const logic::LabelledModel& model, const Question& question);

}  // namespace dist::markov
