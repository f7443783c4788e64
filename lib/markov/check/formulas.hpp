#pragma once

#include "base/buffer.hpp"
#include "markov/check/queries.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::markov {

inline void require_number(const prism::Expr& expr, Bounds value) {
  if (std::isnan(value.low)) prism::fail(expr.at, "this is not a number", "avoid 0/0 and the like");
}

// The values of a property's parts in the states of a rank.
class Formulas {
 public:
  struct Node {
    const prism::Expr* expr = nullptr;
    std::optional<prism::Term> term;       // of a part that needs no checker, in float64
    std::optional<prism::Term> low, high;  // of such a part that is real, as it was typed
    std::vector<const Node*> operands;
    Buffer<Bounds> table;  // of an operator or a filter: for each state, or one for all
  };

  Formulas(Comm& comm, const Explored& model, SolverContext& context, bool may_use_fractions)
      : comm_(comm),
        model_(model),
        context_(context),
        may_use_fractions_(may_use_fractions),
        terms_(model.program.words) {}

  // Collective. Solves the operators and filters in the expression, innermost first. If it is an
  // operator itself, that fills `policy`.
  const Node& prepare(const prism::Expr& expr, std::span<Index> policy = {});

  Bounds value(const Node& node, Index state) const;

  // Collective. Calls visit(state) for the first `count` states. An error names its state.
  template <class Visit>
  void for_states(Index count, const Visit& visit) const;

 private:
  // The states in which a condition holds for certain, and those in which it may.
  struct States {
    std::vector<std::uint8_t> certain, possible;
  };

  States states_where(const Node& condition) const;
  std::vector<double> state_rewards(int structure);
  Buffer<Bounds> solve(const Question& question, std::span<Index> policy);
  Buffer<Bounds> solve_query(const Node& node, std::span<Index> policy);
  // In filters.cpp.
  Buffer<Bounds> apply_filter(const Node& node) const;

  Comm& comm_;
  const Explored& model_;
  SolverContext& context_;
  bool may_use_fractions_;
  prism::Terms terms_;
  std::map<const prism::Expr*, Node> nodes_;
};

template <class Visit>
void Formulas::for_states(Index count, const Visit& visit) const {
  agree(comm_, [&] {
    Index state = 0;
    try {
      for (; state < count; ++state) {
        model_.space.group->spend(4);
        visit(state);
      }
    } catch (const InputError& error) {
      prism::rethrow_in_state(error, model_.program, model_.space.state(state));
    }
  });
}

}  // namespace dist::markov
