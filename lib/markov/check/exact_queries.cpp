// Every rank solves the whole model, with its states sorted, so the rank count changes nothing.

#include <map>

#include "markov/check/curves.hpp"
#include "markov/check/fractions.hpp"
#include "markov/check/operators.hpp"
#include "markov/check/queries.hpp"
#include "markov/logic/evaluate.hpp"
#include "markov/logic/intervals.hpp"
#include "markov/logic/precise.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allgather.hpp"

namespace dist::markov {
namespace {

// All ranks' states, each with its number among them.
class AllStates {
 public:
  AllStates(Comm& comm, const logic::LabelledModel& model, const Question& question)
      : words_(model.words) {
    std::vector<Word> mine;
    for (Index state = 0; state < model.graph.states(); ++state) {
      mine.insert(mine.end(), model.state(state), model.state(state) + words_);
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

std::optional<Fractions> fractions_for(const logic::LabelledModel& model, const logic::Query& query,
                                       const AllStates& all, SolverContext& context) {
  const bool is_instant = query.kind == logic::Query::Kind::instant;
  const int structure = query.rewards < 0 || is_instant ? -1 : query.rewards;
  Model graph;
  std::vector<mpq_class> probabilities, rewards, durations;
  for (const std::vector<Word>& state : all.states) {
    model.graph.group().spend(256);
    const auto choices = model.exact->exact_choices(state.data(), structure);
    if (!choices) return std::nullopt;
    for (const logic::ExactChoice& choice : *choices) {
      for (const auto& [next, probability] : choice.outcomes) {
        graph.add_transition(all.number_of(next.data()),
                             std::max(probability.get_d(), least_weight));
        probabilities.push_back(probability);
      }
      graph.end_row();
      rewards.push_back(query.rewards == logic::Query::one_a_step ? choice.duration
                                                                  : choice.reward);
      durations.push_back(choice.duration);
    }
    graph.end_state();
  }
  std::optional<Fractions> solver(std::in_place,
                                  Subdomain(model.graph.group().alone(), std::move(graph)),
                                  std::move(probabilities), context);
  if (is_instant) {
    for (std::size_t state = 0; state < all.states.size(); ++state) {
      const logic::Exact reward = query.rewards < 0 ? logic::Exact(1)
                                                    : model.exact->exact_state_reward(
                                                          all.states[state].data(), query.rewards);
      if (!reward.is_rational()) return std::nullopt;
      solver->values[state] = reward.fraction;
    }
  } else if (query.kind == logic::Query::Kind::long_run &&
             query.rewards == logic::Query::no_rewards) {
    for (const Index state : solver->graph().all_states()) {
      for (const Index row : solver->graph().rows_of(state))
        solver->rewards[row] = all.right[state] * durations[row];
    }
  } else {
    solver->rewards = std::move(rewards);
  }
  solver->durations = std::move(durations);
  return solver;
}

}  // namespace

std::optional<Buffer<Bounds>> answer_exactly(Comm& comm, const logic::LabelledModel& model,
                                             const Question& question, SolverContext& context,
                                             std::span<Index> policy) {
  const logic::Query& query = question.query;
  if (!suits_fractions(model) || (model.rates && last_stage_of(query) > 0)) return std::nullopt;
  if (query.kind == logic::Query::Kind::budgeted) return answer_unfolded(model, question, context);
  const AllStates all(comm, model, question);
  return agree(comm, [&]() -> std::optional<Buffer<Bounds>> {
    logic::Exact threshold;
    if (query.relation)
      threshold = sum_exactly(std::array{logic::Share{query.threshold.get()}}, nullptr);
    std::optional<Fractions> solver = fractions_for(model, query, all, context);
    if (!solver || !threshold.is_rational()) return std::nullopt;
    std::vector<Index> numbers(model.graph.states()), rows(numbers.size());
    for (const Index state : model.graph.all_states())
      numbers[state] = all.number_of(model.state(state));
    const logic::Expr relation{.op = query.relation.value_or(logic::Op::equal)};
    const auto value_of = [&](Index state) {
      const mpq_class& value = solver->values[numbers[state]];
      const bool is_infinite = solver->is_infinite[numbers[state]];
      if (!query.relation) return is_infinite ? exactly(infinity) : logic::bounds_around(value);
      const int order = is_infinite ? 1 : cmp(value, threshold.fraction);
      return exactly(apply(relation, static_cast<double>(order), 0.0));
    };
    const auto find_rows = [&](std::span<Index> found) {
      for (Index state = 0; state < std::ssize(found); ++state) {
        const Index number = numbers[state];
        found[state] = model.graph.first_row[state] + solver->policy[number] -
                       solver->graph().first_row[number];
      }
    };
    Controller stages;
    const std::function<void()> on_stage = [&] {
      find_rows(rows);
      stages.add_stage(rows, value_of);
    };
    try {
      apply_operator(*solver, query, all.left, all.right,
                     question.has_stages() ? on_stage : nullptr);
    } catch (const Fractions::TooCostly&) {
      return std::nullopt;
    }
    if (question.has_stages()) question.take_stages(std::move(stages));
    find_rows(policy);
    Buffer<Bounds> values(model.graph.states());
    for (const Index state : model.graph.all_states()) values[state] = value_of(state);
    return values;
  });
}

}  // namespace dist::markov
