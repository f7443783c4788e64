// Every rank solves the whole model, with its states sorted, so the rank count changes nothing.

#include <map>

#include "markov/check/fractions.hpp"
#include "markov/check/operators.hpp"
#include "markov/check/queries.hpp"
#include "markov/input/prism/exact_choice.hpp"
#include "markov/input/prism/intervals.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allgather.hpp"

namespace dist::markov {
namespace {

using prism::Word;

// All ranks' states, each with its number among them.
class AllStates {
 public:
  AllStates(Comm& comm, const Space& space, const Question& question) : words_(space.words) {
    std::vector<Word> mine;
    for (Index state = 0; state < space.graph.states(); ++state) {
      mine.insert(mine.end(), space.state(state), space.state(state) + words_);
      mine.insert(mine.end(), {question.left[state], question.right[state]});
    }
    const std::vector<Word> all = allgather_joined(comm, mine);
    std::map<std::vector<Word>, std::pair<Word, Word>> sorted;
    for (auto at = all.begin(); at != all.end(); at += words_ + 2)
      sorted[{at, at + words_}] = {at[words_], at[words_ + 1]};
    for (const auto& [state, operands] : sorted) {
      states.push_back(state);
      left.push_back(operands.first);
      right.push_back(operands.second);
    }
  }

  Index number_of(const Word* state) const {
    const std::vector<Word> key(state, state + words_);
    return static_cast<Index>(std::ranges::lower_bound(states, key) - states.begin());
  }

  std::vector<std::vector<Word>> states;
  std::vector<std::uint8_t> left, right;

 private:
  int words_;
};

std::optional<mpq_class> exact_state_reward(const prism::Rewards& rewards, const Word* state) {
  std::vector<prism::Share> shares;
  for (const prism::RewardItem& item : rewards.items) {
    if (!item.action && evaluate(*item.guard, state) != 0) shares.push_back({item.value.get()});
  }
  const prism::Exact sum = sum_exactly(shares, state);
  return sum.is_rational() ? std::optional(sum.fraction) : std::nullopt;
}

std::optional<Fractions> fractions_for(const Explored& model, const prism::Query& query,
                                       const AllStates& all, SolverContext& context) {
  const bool is_instant = query.kind == prism::Query::Kind::instant;
  const int kind = query.rewards < 0 || is_instant ? -1 : model.payoff_kind(query.rewards);
  Model graph;
  std::vector<mpq_class> probabilities, rewards;
  for (const std::vector<Word>& state : all.states) {
    model.space.group->spend(256);
    const auto choices = model.successors.exact_choices(state.data(), kind);
    if (!choices) return std::nullopt;
    for (const prism::ExactChoice& choice : *choices) {
      for (const auto& [next, probability] : choice.outcomes) {
        graph.add_transition(all.number_of(next.data()),
                             std::max(probability.get_d(), least_weight));
        probabilities.push_back(probability);
      }
      graph.end_row();
      rewards.push_back(query.rewards == prism::Query::one_a_step ? 1 : choice.reward);
    }
    graph.end_state();
  }
  std::optional<Fractions> solver(std::in_place,
                                  Subdomain(model.space.group->alone(), std::move(graph)),
                                  std::move(probabilities), context);
  if (is_instant) {
    for (std::size_t state = 0; state < all.states.size(); ++state) {
      const std::optional<mpq_class> reward =
          query.rewards < 0
              ? mpq_class(1)
              : exact_state_reward(model.program.rewards[query.rewards], all.states[state].data());
      if (!reward) return std::nullopt;
      solver->values[state] = *reward;
    }
  } else if (query.kind == prism::Query::Kind::long_run &&
             query.rewards == prism::Query::no_rewards) {
    solver->rewards.assign(all.right.begin(), all.right.end());
  } else {
    solver->rewards = std::move(rewards);
  }
  return solver;
}

}  // namespace

std::optional<Buffer<Bounds>> answer_exactly(Comm& comm, const Explored& model,
                                             const Question& question, SolverContext& context,
                                             std::span<Index> policy) {
  const Space& space = model.space;
  const prism::Query& query = question.query;
  if (!suits_fractions(space)) return std::nullopt;
  const AllStates all(comm, space, question);
  return agree(comm, [&]() -> std::optional<Buffer<Bounds>> {
    prism::Exact threshold;
    if (query.relation)
      threshold = sum_exactly(std::array{prism::Share{query.threshold.get()}}, nullptr);
    std::optional<Fractions> solver = fractions_for(model, query, all, context);
    if (!solver || !threshold.is_rational()) return std::nullopt;
    try {
      apply_operator(*solver, query, all.left, all.right);
    } catch (const Fractions::TooCostly&) {
      return std::nullopt;
    }

    const prism::Expr relation{.op = query.relation.value_or(prism::Op::equal)};
    Buffer<Bounds> values(space.graph.states());
    for (Index state = 0; state < space.graph.states(); ++state) {
      const Index number = all.number_of(space.state(state));
      const bool is_infinite = solver->is_infinite[number];
      if (query.relation) {
        const int order = is_infinite ? 1 : cmp(solver->values[number], threshold.fraction);
        values[state] = exactly(apply(relation, static_cast<double>(order), 0.0));
      } else {
        values[state] =
            is_infinite ? exactly(infinity) : prism::bounds_around(solver->values[number]);
      }
      if (policy.empty()) continue;
      policy[state] =
          space.graph.first_row[state] + solver->policy[number] - solver->graph().first_row[number];
    }
    return values;
  });
}

}  // namespace dist::markov
