#pragma once

#include "markov/graph/subdomain.hpp"

namespace dist::graph::testing {

// A rank's block of a model of costs, linked to the other ranks' blocks.
class Distributed {
 public:
  Distributed(Comm& comm, mdp::Model model, ExchangeKind kind = ExchangeKind::halo)
      : model_(std::move(model)),
        block_(model_),
        group_(comm),
        exchange_(group_, model_.states(), model_.next_state, kind) {
    exchange_.halo().to_slots(model_.next_state);
    block_.slots = exchange_.halo().slots();
  }

  Subdomain domain() { return {block_, exchange_}; }

 private:
  mdp::Model model_;
  mdp::Block block_;
  Group group_;
  Exchange exchange_;
};

}  // namespace dist::graph::testing
