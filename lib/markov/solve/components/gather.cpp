#include "markov/solve/components/gather.hpp"

#include "markov/solve/components/order.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/all_to_all.hpp"

namespace dist::markov {
namespace {

template <class Select>
auto trade(Comm& comm, std::span<const ComponentRows> parts, const Select& select) {
  std::vector<std::vector<std::remove_cvref_t<decltype(select(parts[0])[0])>>> outgoing;
  for (const ComponentRows& part : parts)
    outgoing.emplace_back(select(part).begin(), select(part).end());
  return all_to_all(comm, std::move(outgoing));
}

}  // namespace

std::vector<ComponentSolution> solve_gathered(Group& group, std::span<const ComponentRows> parts,
                                              const Objective& objective, SolverContext& context) {
  Comm& comm = group.comm();
  const auto first_rows =
      trade(comm, parts, [](auto& part) -> auto& { return part.graph.first_row; });
  auto firsts = trade(comm, parts, [](auto& part) -> auto& { return part.graph.first_transition; });
  auto next = trade(comm, parts, [](auto& part) -> auto& { return part.graph.next_state; });
  auto chances = trade(comm, parts, [](auto& part) -> auto& { return part.graph.probability; });
  auto exits = trade(comm, parts, [](auto& part) -> auto& { return part.exits; });

  std::vector<std::vector<Bounds>> found_values(comm.size());
  std::vector<std::vector<Index>> found_rows(comm.size());
  agree(comm, [&] {
    // An exit becomes a transition to a solved slot of its own.
    std::vector<Bounds> values;
    for (const auto& first_row : first_rows)
      values.insert(values.end(), first_row.size() - 1, open_value);
    std::vector<Index> policy(values.size());
    std::vector<double> rewards;
    Model model;
    for (int rank = 0; rank < comm.size(); ++rank) {
      for (Index state = 0; state + 1 < std::ssize(first_rows[rank]); ++state) {
        for (Index row = first_rows[rank][state]; row < first_rows[rank][state + 1]; ++row) {
          for (Index k = firsts[rank][row]; k < firsts[rank][row + 1]; ++k) {
            model.add_transition(next[rank][k], chances[rank][k]);
          }
          const Exit& exit = exits[rank][row];
          if (exit.probability > 0) {
            model.add_transition(static_cast<Index>(values.size()), exit.probability);
            values.push_back(exit.value);
          }
          rewards.push_back(exit.reward);
          model.end_row();
        }
        model.end_state();
      }
    }
    firsts = next = {};
    chances = {};
    exits = {};
    const Subdomain graph(group.alone(), std::move(model));
    solve_serial_components({.graph = graph,
                             .objective = objective,
                             .values = values,
                             .rewards = rewards,
                             .policy = policy},
                            context);

    for (Index rank = 0, state = 0; rank < comm.size(); ++rank) {
      const Index first_row = graph.first_row[state];
      for (std::size_t k = 1; k < first_rows[rank].size(); ++k, ++state) {
        found_values[rank].push_back(values[state]);
        found_rows[rank].push_back(policy[state] - first_row);
      }
    }
  });

  found_values = all_to_all(comm, std::move(found_values));
  found_rows = all_to_all(comm, std::move(found_rows));
  std::vector<ComponentSolution> solutions(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    solutions[rank] = {std::move(found_values[rank]), std::move(found_rows[rank])};
  }
  return solutions;
}

}  // namespace dist::markov
