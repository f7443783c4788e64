// On the product with an automaton, the best chance of a formula is that of reaching a pair where
// it is decided, or an end component whose patrol satisfies it. The worst is that of its negation.

#include "markov/check/sequences.hpp"

#include "markov/check/automaton_product.hpp"
#include "markov/check/controlled.hpp"

namespace dist::markov {
namespace {

class Sequence {
 public:
  Sequence(const logic::LabelledModel& model, const Question& question,
           std::span<const std::vector<std::uint8_t>> atoms)
      : model_(model),
        question_(question),
        is_reward_(question.query.rewards != logic::Query::no_rewards),
        is_opposed_(!is_reward_ && !question.query.maximize),
        goal_(is_opposed_ ? question.query.formula->negation() : *question.query.formula),
        seeds_(seeds_of(model, question)),
        pairs_(model, {&goal_, 1}, atoms, seeds_,
               question.controller != nullptr ? AutomatonProduct::Decided::goes_on
                                              : AutomatonProduct::Decided::stays_put,
               question.query.is_ctl ? Product::Rows::split : Product::Rows::chosen) {}

  Buffer<Bounds> solve(SolverContext& context, bool may_use_fractions) {
    const Block& graph = pairs_.graph();
    const logic::Automaton& automaton = pairs_.automaton();
    // Whatever does not fail satisfies a safe formula, so the targets are then the failures.
    const bool is_safety = goal_.is_safe(goal_.root()) && !goal_.is_co_safe(goal_.root());
    std::vector<std::uint8_t> is_live(graph.states()), is_target(graph.states());
    for (const Index pair : graph.all_states()) {
      const Index memory = pairs_.memory_after(pair);
      is_live[pair] = automaton.is_final(memory) ? 0 : 1;
      if (is_live[pair] == 0)
        is_target[pair] = (automaton.satisfied(memory, 0) != 0) != is_safety ? 1 : 0;
    }
    const logic::Query undecided;
    require_actions(pairs_.model(), {.query = undecided,
                                     .left = is_live,
                                     .right = is_target,
                                     .is_for_initial_states = question_.is_for_initial_states});
    if (!is_safety && !goal_.is_co_safe(goal_.root())) add_patrols(is_live, is_target);

    logic::Query query = question_.query;
    query.formula.reset();
    query.kind = is_reward_ ? logic::Query::Kind::reach_reward : logic::Query::Kind::until;
    query.negated = is_opposed_ != is_safety;
    if (std::exchange(query.is_ctl, false)) {  // every value is 0 or 1, as each path can be chosen
      query.relation = logic::Op::greater;
      query.threshold = logic::literal(logic::Type::real, 0);
    }
    const std::span<const double> rewards =
        query.rewards >= 0 ? pairs_.model().rewards.at(query.rewards) : std::span<const double>();
    std::vector<Index> policy;
    if (question_.controller != nullptr)
      policy.assign(graph.first_row.begin(), graph.first_row.end() - 1);
    const WithoutProgress other_states(context);
    const Buffer<Bounds> values = solve_question(
        pairs_.model(), {query, is_live, is_target, rewards}, context, may_use_fractions, policy);
    if (question_.controller != nullptr) fill_controller(policy, values, is_live);
    Buffer<Bounds> by_state(model_.graph.states(), exactly(0));
    for (std::size_t seed = 0; seed < seeds_.size(); ++seed) by_state[seeds_[seed]] = values[seed];
    return by_state;
  }

 private:
  // A pair patrols the first component that has it. Those that come later may lead into that one,
  // but not back.
  void add_patrols(std::span<const std::uint8_t> is_live, std::span<std::uint8_t> is_target) {
    const logic::Automaton& automaton = pairs_.automaton();
    if (question_.controller != nullptr) patrol_of_.assign(is_target.size(), -1);
    pairs_.for_each_recurrence(
        [&](Index pair, Index) {
          return is_live[pair] != 0 && may_accept(automaton, pairs_.memory_after(pair));
        },
        [&](const AutomatonProduct::Recurrence& recurrence) {
          bool is_used = false;
          for (const Index pair : pairs_.graph().all_states()) {
            if (recurrence.satisfied[pair] == 0 || std::exchange(is_target[pair], 1) != 0) continue;
            is_used = question_.controller != nullptr;
            if (is_used) patrol_of_[pair] = static_cast<int>(patrols_.size());
          }
          if (is_used) patrols_.push_back(recurrence);
        });
  }

  bool may_accept(const logic::Automaton& automaton, Index memory) {
    may_accept_.resize(automaton.states());
    std::optional<bool>& known = may_accept_[memory];
    if (known) return *known;
    known = false;
    for (AutomatonProduct::Bits met = 0; !*known && met >> automaton.conditions() == 0; ++met)
      known = automaton.satisfied(memory, met) != 0;
    return *known;
  }

  // The memory is the automaton's state, plus its count of states times the condition that a patrol
  // seeks. Once the formula is decided, any action will do, and those of the start need no memory.
  void fill_controller(std::span<const Index> policy, std::span<const Bounds> values,
                       std::span<const std::uint8_t> is_live) const {
    const Product& product = pairs_.product();
    const Index automaton_states = pairs_.automaton().states();
    const auto choice_at = [&](Index pair, int sought) {
      if (patrol_of_.empty() || patrol_of_[pair] < 0) return std::pair(policy[pair], 0);
      return pairs_.patrol(patrols_[patrol_of_[pair]], pair, sought);
    };
    Controller& controller = *question_.controller;
    controller = {Controller::Memory::general};
    for (const Index pair : pairs_.graph().all_states()) {
      const auto [state, memory] = product.member(pair);
      const bool patrols = !patrol_of_.empty() && patrol_of_[pair] >= 0;
      for (int sought = 0; sought < (patrols ? std::max(pairs_.automaton().conditions(), 1) : 1);
           ++sought) {
        const auto [row, seeks] = choice_at(is_live[pair] != 0 ? pair : state, sought);
        controller.moves.push_back(
            {.state = state,
             .memory = memory + sought * automaton_states,
             .row = product.steps_of(row)[0].row,
             .next_memory = pairs_.memory_after(pair) + (patrols ? seeks * automaton_states : 0),
             .value = values[pair]});
      }
    }
    controller.forget_if_possible(model_.graph);
  }

  const logic::LabelledModel& model_;
  const Question& question_;
  bool is_reward_, is_opposed_;
  logic::Ltl goal_;
  std::vector<Index> seeds_;
  AutomatonProduct pairs_;
  std::vector<std::optional<bool>> may_accept_;  // for each state of the automaton
  std::vector<AutomatonProduct::Recurrence> patrols_;
  std::vector<int> patrol_of_;  // for each pair, if a controller is wanted
};

}  // namespace

Buffer<Bounds> answer_sequence(const logic::LabelledModel& model, const Question& question,
                               std::span<const std::vector<std::uint8_t>> atoms,
                               SolverContext& context, bool may_use_fractions) {
  return Sequence(model, question, atoms).solve(context, may_use_fractions);
}

}  // namespace dist::markov
