#pragma once

#include <dist/model.hpp>
#include <memory>
#include <mutex>

#include "library/action_numbers.hpp"
#include "library/calls.hpp"
#include "markov/check/request.hpp"
#include "markov/service/instance.hpp"
#include "markov/solve/solve.hpp"

namespace dist {
namespace library {

// A solver with all that it has prepared for one model.
struct PreparedSolver {
  PreparedSolver(const Communicator& communicator, std::shared_ptr<const mdp::Model> block)
      : ranks(communicator), solver(ranks.comm(), std::move(block)) {}

  Ranks ranks;
  vi::Solver solver;
};

// What is known of a model besides its rows.
struct Description {
  problem::Instance instance;
  ActionNumbers action_numbers;
  std::int64_t actions = 0;
  std::string path;                   // of its file, if any
  std::vector<std::string> goal;      // with which it was read, if any
  std::vector<std::string> warnings;  // as a caller of the library gets them
};

// What models that differ only in their payoffs share.
struct Dynamics {
  Communicator communicator;
  std::shared_ptr<const Description> description;
  std::int64_t transitions = 0;
  std::shared_ptr<mdp::Model> block;  // changes only as SolveSupervisor allows
  // The block with the rows that are unavailable only by their payoff, as another may revive them.
  std::shared_ptr<const mdp::Model> offered;

  std::mutex mutex;  // for the two below
  std::unique_ptr<PreparedSolver> idle_solver;
  std::vector<std::shared_ptr<const mdp::Model>> slices;  // for the last count of threads
};

// Collective. Makes a public model of a block. `known` may give the path, the goal and a least
// count of actions.
Model publish(Comm& comm, const Communicator& communicator, problem::LoadedModel loaded,
              Description known = {});

// Collective. Reads or generates the model that the settings name.
Model load(const problem::Settings& settings, std::uint64_t seed, const Communicator& communicator,
           const StopCheck& should_stop, const problem::OnExploring& on_explored = {});

// Collective. The model without the rows whose payoff is the worst infinity.
Model without_unavailable_rows(Comm& comm, const Model& model);

// Collective. The model in which the states with these labels are terminal too.
Model with_terminal_states(Comm& comm, const Model& model, const std::vector<std::string>& labels);

}  // namespace library

struct Model::State {
  std::shared_ptr<library::Dynamics> dynamics;
  std::optional<Buffer<double>> own_payoffs;

  const mdp::Model& block() const { return *dynamics->block; }
  const library::Description& description() const { return *dynamics->description; }
  const problem::Instance& instance() const { return description().instance; }
  std::span<const double> payoffs() const { return own_payoffs ? *own_payoffs : block().payoff; }
  analysis::Subject subject() const { return {block(), payoffs(), instance().uniform_rate}; }
};

}  // namespace dist
