#pragma once

#include "base/buffer.hpp"
#include "markov/check/curves.hpp"
#include "markov/check/queries.hpp"
#include "markov/logic/term.hpp"

namespace dist::markov {

inline void require_number(const logic::Expr& expr, Bounds value) {
  if (std::isnan(value.low)) logic::fail(expr.at, "this is not a number", "avoid 0/0 and the like");
}

// The values of a property's parts in the states of a rank.
class Formulas {
 public:
  struct Node {
    const logic::Expr* expr = nullptr;
    std::optional<logic::Term> term;       // of a part that needs no checker, in float64
    std::optional<logic::Term> low, high;  // of such a part that is real, as it was typed
    const std::vector<bool>* label = nullptr;
    std::vector<const Node*> operands;
    Buffer<Bounds> table;  // of an operator or a filter: for each state, or one for all
    std::optional<std::span<const Bounds>> of_initial_states;  // from a curve, in its place
  };

  // The states in which a condition holds for certain, and those in which it may.
  struct States {
    std::vector<std::uint8_t> certain, possible;
  };

  // With `curves`, only the values of the initial states may be read.
  Formulas(Comm& comm, const logic::LabelledModel& model, SolverContext& context,
           bool may_use_fractions, const Curves* curves)
      : comm_(comm),
        model_(model),
        context_(context),
        may_use_fractions_(may_use_fractions),
        curves_(curves),
        terms_(model.words) {}

  // Collective. Solves the operators and filters in the expression, innermost first. If it is an
  // operator itself, that fills `policy`, or `controller` where rows are not enough.
  const Node& prepare(const logic::Expr& expr, std::span<Index> policy = {},
                      Controller* controller = nullptr) {
    controller_ = controller;
    for (controlled_ = &expr; controlled_->is_print();)
      controlled_ = controlled_->operands[0].get();
    return prepare(expr, curves_ != nullptr && !may_use_fractions_, policy);
  }

  Bounds value(const Node& node, Index state) const;
  // Whether the filter's set has the state.
  Bounds belongs(const Node& filter, Index state) const {
    const bool is_hidden = !model_.unfiltered.empty() && model_.unfiltered[state];
    return is_hidden ? exactly(0) : value(*filter.operands[1], state);
  }
  // Collective.
  States states_where(const Node& condition) const;

 private:
  const Node& prepare(const logic::Expr& expr, bool is_for_initial_states, std::span<Index> policy);
  bool wants_policy(const Node& node) const { return node.expr == controlled_; }
  Buffer<Bounds> solve_query(const Node& node, Curve* curve, bool is_for_initial_states,
                             std::span<Index> policy);
  Buffer<Bounds> solve_sequence(const Node& node, const Question& question);
  // In filters.cpp.
  Buffer<Bounds> apply_filter(const Node& node) const;

  Comm& comm_;
  const logic::LabelledModel& model_;
  SolverContext& context_;
  bool may_use_fractions_;
  const Curves* curves_;
  const logic::Expr* controlled_ = nullptr;
  Controller* controller_ = nullptr;
  logic::Terms terms_;
  std::map<std::pair<const logic::Expr*, bool>, Node> nodes_;
};

}  // namespace dist::markov
