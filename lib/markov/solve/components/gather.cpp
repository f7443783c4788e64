#include "markov/solve/components/gather.hpp"

#include "markov/solve/progress.hpp"
#include "parallel/collective/all_to_all.hpp"
#include "parallel/collective/scan.hpp"

namespace dist::markov {
namespace {

// The states for each rank get consecutive numbers, in the order of their senders.
Buffer<Index> new_numbers(const Block& graph, std::span<const Index> states,
                          std::span<const int> ranks) {
  Comm& comm = graph.comm();
  std::vector<std::int64_t> next(comm.size());
  for (const int rank : ranks) ++next[rank];
  std::vector<std::int64_t> totals = next;
  exscan(comm, std::span{next}, Sum{}, std::int64_t{0});
  allreduce(comm, std::span{totals}, Sum{});
  const Blocks blocks(comm, totals[comm.rank()]);
  Buffer<Index> numbers(graph.slots.count);
  for (std::size_t k = 0; k < states.size(); ++k)
    numbers[states[k]] = blocks.first(ranks[k]) + static_cast<Index>(next[ranks[k]]++);
  Rounds once(graph.group());
  graph.layout->publish(states, std::span{numbers}, &once);
  return numbers;
}

std::vector<ComponentRows> trade(Comm& comm, std::vector<ComponentRows> parts) {
  const auto trade_array = [&](const auto& array_of) {
    std::vector<std::remove_reference_t<decltype(array_of(parts[0]))>> arrays;
    arrays.reserve(parts.size());
    for (ComponentRows& part : parts) arrays.push_back(std::move(array_of(part)));
    arrays = all_to_all(comm, std::move(arrays));
    for (std::size_t rank = 0; rank < parts.size(); ++rank)
      array_of(parts[rank]) = std::move(arrays[rank]);
  };
  trade_array([](auto& part) -> auto& { return part.graph.first_row; });
  trade_array([](auto& part) -> auto& { return part.graph.first_transition; });
  trade_array([](auto& part) -> auto& { return part.graph.next_state; });
  trade_array([](auto& part) -> auto& { return part.graph.probability; });
  trade_array([](auto& part) -> auto& { return part.exits; });
  return parts;
}

// The parts that came to this rank, end to end. Each exit becomes a transition to a solved slot of
// its own.
class Arrivals {
 public:
  Arrivals(Group& group, std::vector<ComponentRows> parts, std::span<const Bounds> guesses) {
    Index states = 0;
    for (const ComponentRows& part : parts)
      first_state_.push_back(std::exchange(states, states + part.graph.states()));
    first_state_.push_back(states);
    const Index some_state = Blocks(group.comm(), states).first(group.comm().rank());
    Model model;
    std::vector<Index> exits;  // their transitions, which lead to one of ours until there are slots
    std::vector<Bounds> exit_values;
    agree(group.comm(), [&] {
      for (ComponentRows& taken : parts) {
        const ComponentRows part = std::move(taken);
        for (Index state = 0; state < part.graph.states(); ++state) {
          group.spend(4);
          for (const Index row : part.graph.rows_of(state)) {
            for (const Index k : part.graph.transitions_of(row))
              model.add_transition(part.graph.next_state[k], part.graph.probability[k]);
            const Exit& exit = part.exits[row];
            if (exit.probability > 0) {
              exits.push_back(model.transitions());
              exit_values.push_back(exit.value);
              model.add_transition(some_state, exit.probability);
            }
            rewards_.push_back(exit.reward);
            model.end_row();
          }
          model.end_state();
        }
      }
    });
    graph_.emplace(group, std::move(model), Numbering::ghosts_last);
    for (Index slot = graph_->slots.count; const Index k : exits)
      graph_->model().next_state[k] = slot++;
    values_.reserve(graph_->slots.count + exits.size());
    values_.assign(guesses.begin(), guesses.end());
    values_.resize(graph_->slots.count, open_value);
    values_.insert(values_.end(), exit_values.begin(), exit_values.end());
    policy_.resize(states);
  }

  Equations equations(const Objective& objective) {
    return {*graph_, objective, values_, rewards_, 0, policy_};
  }

  // What each sender is to get back. A row is counted within its state.
  std::vector<std::vector<Bounds>> values() const {
    return by_sender([&](Index state) { return values_[state]; });
  }
  std::vector<std::vector<Index>> rows() const {
    return by_sender([&](Index state) { return policy_[state] - graph_->first_row[state]; });
  }

 private:
  template <class Item>
  auto by_sender(const Item& item_of) const -> std::vector<std::vector<decltype(item_of(0))>> {
    std::vector<std::vector<decltype(item_of(0))>> parts(first_state_.size() - 1);
    for (std::size_t rank = 0; rank < parts.size(); ++rank) {
      for (const Index state : Indices{first_state_[rank], first_state_[rank + 1]})
        parts[rank].push_back(item_of(state));
    }
    return parts;
  }

  std::vector<Index> first_state_;  // from each sender, and one past the last
  std::optional<Subdomain> graph_;
  Array<double> rewards_;
  Buffer<Bounds> values_;
  std::vector<Index> policy_;
};

}  // namespace

void solve_gathered(const Equations& equations, std::span<const Index> states,
                    std::span<const int> ranks, const std::function<void(const Equations&)>& solve,
                    const SolverContext& context) {
  const Block& graph = equations.graph;
  Comm& comm = graph.comm();
  std::optional<Arrivals> arrivals;
  {
    const auto phase = comm.phase(Profile::Phase::partition);
    const Buffer<Index> numbers = new_numbers(graph, states, ranks);
    std::vector<ComponentRows> parts(comm.size());
    std::vector<std::vector<Bounds>> guesses(comm.size());
    agree(comm, [&] {
      require_room(graph, states, context);
      for (std::size_t k = 0; k < states.size(); ++k) {
        graph.group().spend(16);
        parts[ranks[k]].add(equations, states[k], numbers, context.rounding);
        guesses[ranks[k]].push_back(equations.values[states[k]]);
      }
    });
    parts = trade(comm, std::move(parts));
    arrivals.emplace(graph.group(), std::move(parts), deliver(comm, std::move(guesses)));
  }
  const auto bring_back = [&] {
    const auto values = all_to_all(comm, arrivals->values());
    const auto rows = all_to_all(comm, arrivals->rows());
    std::vector<std::size_t> taken(comm.size());
    for (std::size_t k = 0; k < states.size(); ++k) {
      const std::size_t at = taken[ranks[k]]++;
      equations.values[states[k]] = values[ranks[k]][at];
      if (!equations.policy.empty())
        equations.policy[states[k]] = graph.first_row[states[k]] + rows[ranks[k]][at];
    }
  };
  keeping_work(context, bring_back, [&] { solve(arrivals->equations(equations.objective)); });
  bring_back();
}

}  // namespace dist::markov
