#pragma once

// What the public classes hold.

#include <cmath>
#include <dist/solve.hpp>

#include "library/action_numbers.hpp"
#include "library/calls.hpp"
#include "library/table.hpp"
#include "markov/service/solve.hpp"

namespace dist {
namespace library {

// What only a caller of the library needs to know of a model.
struct Description {
  Communicator communicator;
  ActionNumbers action_numbers;
  std::int64_t actions = 0;
  std::string path;                   // of its file, if any
  std::vector<std::string> goal;      // with which it was read, if any
  std::vector<std::string> warnings;  // as a caller of the library gets them
};

// Collective. `known` has the communicator, and may give the path, the goal and a least count of
// actions.
Model publish(Comm& comm, problem::Model model, Description known);

// Collective. For a model that a caller builds: gives it its objective.
markov::BuildOptions begin_model(Comm& comm, const ModelOptions& options, Range block,
                                 formats::NamedModel& model);
// A block of implicit rows. Throws BadInput for a faulty payoff.
markov::Model with_costs(Index total_states, std::shared_ptr<const markov::Menus> menus,
                         markov::Sense sense, const Table<double>& payoffs,
                         const markov::MenuCosts* earlier = nullptr);
// Collective. See Model::with_payoff().
problem::Model with_table(Comm& comm, Call& call, const Description& description,
                          const problem::Model& model, const Table<double>& payoffs);

// Whether it is finite, or the infinity that makes an action unavailable.
inline bool is_payoff(double payoff, markov::Sense objective) {
  return std::isfinite(payoff) || (objective == markov::Sense::minimize ? payoff > 0 : payoff < 0);
}
[[noreturn]] void refuse_payoff(double payoff, markov::Sense objective, std::string_view state,
                                std::string_view action);

// Collective. Ranks may have their own copies, by any path. The reader tells of one that is absent.
void require_same_file(Comm& comm, std::string_view what, const std::string& path);

// The labels of a block's states, in a form that can be joined to those of other ranks; and back.
std::string label_lines(const formats::StateBlock& block);
std::vector<std::string> labels_in(std::string_view lines);

// Collective. See Solution::value().
std::optional<double> initial_value(Comm& comm, const problem::Solved& solved);

}  // namespace library

// The descriptions come first, since a model's prepared solver must not outlive their communicator.

struct Model::State {
  std::shared_ptr<const library::Description> description;
  problem::Model model;
};

struct Solution::State {
  std::shared_ptr<const library::Description> description;
  problem::Solved solved;
  std::vector<std::string> warnings;
  std::optional<double> value;
};

}  // namespace dist
