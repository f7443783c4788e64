// The same weighted problems as in interval_oracle.cpp, where no regret needs rounding.

#include "markov/check/fractions.hpp"
#include "markov/check/multi/oracle.hpp"
#include "markov/check/queries.hpp"

namespace dist::markov::multi {
namespace {

// All ranks' states of a flow, in the order of the ranks.
struct WholeFlow {
  // Collective.
  WholeFlow(const Flow& flow, std::span<const Aim> aims) {
    Comm& comm = flow.graph().comm();
    const auto variables = flow.model().variables;
    words = allgather_joined(comm, std::vector(variables.begin(), variables.end()));
    start = static_cast<Index>(
        flow.graph().group().max(flow.start().empty() ? 0 : flow.graph().first_state));
    for (const Index state : flow.graph().all_states()) is_end.push_back(flow.is_end(state));
    is_end = allgather_joined(comm, is_end);
    for (const Aim& aim : aims) amounts.push_back(allgather_joined(comm, flow.amounts(aim)));
  }

  std::vector<Word> words;
  Index start;
  std::vector<std::uint8_t> is_end;
  std::vector<std::vector<double>> amounts;  // which tell the rows that count
};

class ExactOracle : public Oracle {
 public:
  ExactOracle(const Flow& flow, const WholeFlow& whole, std::span<const Aim> aims,
              bool keeps_policies)
      : flow_(flow), whole_(whole), aims_(aims), keeps_policies_(keeps_policies) {}

  // Returns false if a number is not rational, or not finite.
  bool read(SolverContext& context) {
    const auto states = static_cast<Index>(whole_.is_end.size());
    std::map<std::vector<Word>, Index> numbers;
    for (Index state = 0; state < states; ++state) numbers[words_of(state)] = state;
    Model graph;
    for (Index state = 0; state < states; ++state) {
      const auto choices = choices_of(state, -1);
      if (!choices) return false;
      for (const logic::ExactChoice& choice : *choices) {
        for (const auto& [next, probability] : choice.outcomes) {
          graph.add_transition(numbers.at(next), std::max(probability.get_d(), least_weight));
          probabilities_.push_back(probability);
        }
        graph.end_row();
      }
      graph.end_state();
    }
    solver_.emplace(Subdomain(flow_.graph().group().alone(), std::move(graph)), probabilities_,
                    context);
    for (std::size_t k = 0; k < aims_.size(); ++k) {
      if (std::ranges::count(whole_.amounts[k], infinity) > 0 || !read_amounts(k)) return false;
      losses_.push_back(amounts_[k]);
      least_.push_back(aims_[k].cost_of(aims_[k].is_gain ? turn_to_regrets(losses_[k]) : 0));
      if (solver_->is_infinite[whole_.start]) return false;
    }
    return true;
  }

  const Figures& least() const override { return least_; }
  bool sharpen() override { return false; }

  mpq_class solve(const Figures& weights) override {
    mpq_class bound;
    Figures costs(solver_->graph().rows());
    for (std::size_t k = 0; k < aims_.size(); ++k) {
      bound += weights[k] * least_[k];
      for (std::size_t row = 0; row < costs.size(); ++row)
        costs[row] += weights[k] * losses_[k][row];
    }
    pose({.maximize = false, .staying = infinity}, std::move(costs));
    solver_->solve();
    return bound + solver_->values[whole_.start];
  }

  std::optional<Column> column() override {
    Column column;
    for (std::size_t k = 0; k < aims_.size(); ++k) {
      pose({}, amounts_[k]);
      solver_->evaluate();
      column.costs.push_back(aims_[k].cost_of(solver_->values[whole_.start]));
    }
    const Block& own = flow_.graph();
    for (const Index state : keeps_policies_ ? own.all_states() : Indices{}) {
      const Index number = own.first_state + state;
      column.policy.push_back(own.first_row[state] + solver_->policy[number] -
                              solver_->graph().first_row[number]);
    }
    return column;
  }

 private:
  std::vector<Word> words_of(Index state) const {
    const auto first = whole_.words.begin() + std::int64_t{state} * flow_.model().words;
    return {first, first + flow_.model().words};
  }

  std::optional<std::vector<logic::ExactChoice>> choices_of(Index state, int structure) const {
    flow_.graph().group().spend(256);
    return flow_.model().exact->exact_choices(words_of(state).data(), structure);
  }

  bool read_amounts(std::size_t k) {
    Figures& amounts = amounts_.emplace_back(whole_.amounts[k].begin(), whole_.amounts[k].end());
    const int structure = aims_[k].query().rewards;
    const Block& graph = solver_->graph();
    for (const Index state : aims_[k].is_probability() ? Indices{} : graph.all_states()) {
      const auto choices = choices_of(state, std::max(structure, -1));
      if (!choices) return false;
      for (Index row = graph.first_row[state]; const logic::ExactChoice& choice : *choices) {
        if (amounts[row] != 0) amounts[row] = structure >= 0 ? choice.reward : choice.duration;
        ++row;
      }
    }
    return true;
  }

  void pose(const Objective& objective, Figures rewards) {
    solver_->objective = objective;
    solver_->rewards = std::move(rewards);
    for (const Index state : solver_->graph().all_states())
      solver_->set(state, whole_.is_end[state] != 0 ? exactly(0) : open_value);
  }

  // Returns the greatest gain.
  mpq_class turn_to_regrets(Figures& gains) {
    pose({}, gains);
    solver_->solve();
    const Block& graph = solver_->graph();
    const Figures& most = solver_->values;
    for (const Index state : graph.all_states()) {
      for (const Index row : graph.rows_of(state)) {
        gains[row] = most[state] - gains[row];
        for (const Index k : graph.transitions_of(row))
          gains[row] -= probabilities_[k] * most[graph.next_slot[k]];
      }
    }
    return most[whole_.start];
  }

  const Flow& flow_;
  const WholeFlow& whole_;
  std::span<const Aim> aims_;
  bool keeps_policies_;
  Figures probabilities_, least_;
  std::optional<Fractions> solver_;
  std::vector<Figures> amounts_, losses_;  // for each aim and row
};

}  // namespace

void with_exact_oracle(const Flow& flow, std::span<const Aim> aims, SolverContext& context,
                       bool keeps_policies, const std::function<void(Oracle&)>& use) {
  if (!suits_fractions(flow.model())) return;
  const WholeFlow whole(flow, aims);
  agree(flow.graph().comm(), [&] {
    try {
      ExactOracle oracle(flow, whole, aims, keeps_policies);
      if (oracle.read(context)) use(oracle);
    } catch (const Fractions::TooCostly&) {
      return;
    }
  });
}

}  // namespace dist::markov::multi
