#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "markov/check/request.hpp"
#include "markov/input/named_model.hpp"
#include "markov/service/settings.hpp"

namespace dist::problem {

// What is known of a model besides its arrays, which the solver may take away.
struct Instance {
  markov::Sense natural = markov::Sense::minimize;  // for costs; maximize for rewards
  markov::ModelSize size;                           // of the whole
  double uniform_rate = 0;                          // positive for a continuous-time model
  formats::StateBlock states;
  formats::Names actions;
  std::optional<formats::TableReading> reading;
  std::vector<std::string> warnings;
  std::vector<bool> is_goal;  // for each state of the block, if a goal was known when it was read
  std::optional<Index> initial;   // if the model names one
  std::vector<Index> ended;       // see formats::NamedModel
  bool has_mean_payoffs = false;  // as there, in any block
};

struct PreparedSolver;

// What models that differ only in their payoffs share.
struct Dynamics {
  std::shared_ptr<const Instance> instance;
  std::int64_t transitions = 0;
  std::shared_ptr<markov::Model> block;  // changes only under Keep::nothing
  // The block with the rows that are unavailable only by their payoff, as another may revive them.
  std::shared_ptr<const markov::Model> offered;

  std::mutex mutex;  // for those below
  std::shared_ptr<PreparedSolver> idle_solver;
  std::vector<std::shared_ptr<const markov::Model>> slices;  // for the last count of threads
  std::shared_ptr<Dynamics> listed;  // of implicit rows, once a solve has needed them
};

// A rank's block of a model. Copies share it, and all calls on it must have the same ranks.
struct Model {
  std::shared_ptr<Dynamics> dynamics;
  std::shared_ptr<const Buffer<double>> own_payoffs;  // null for the block's

  const markov::Model& block() const { return *dynamics->block; }
  const Instance& instance() const { return *dynamics->instance; }
  std::span<const double> payoffs() const {
    return own_payoffs ? std::span<const double>(*own_payoffs) : block().payoff;
  }
  markov::Subject subject() const { return {block(), payoffs(), instance().uniform_rate}; }
};

// All that return a model are collective.

// Reads or generates the model that the settings name. `admit` takes the place of require_fit().
Model load_model(Comm& comm, const Settings& settings, std::uint64_t seed,
                 const markov::Hooks& hooks = {},
                 const decltype(formats::ModelRequest::admit)& admit = {});
// Counts a model from any source.
Model take_model(Comm& comm, formats::NamedModel model);

// With another block of the same states.
Model with_block(Comm& comm, const Model& model, markov::Model block);
// The model itself, unless its rows are implicit and the request is better served by listing them.
Model fit_for(Comm& comm, const Model& model, const markov::Request& request);

// With a payoff for each offered row. Those that are not finite make their rows unavailable.
Model with_payoffs(Comm& comm, const Model& model, Buffer<double> payoffs);
// Without the rows whose payoff is the worst infinity.
Model without_unavailable_rows(Comm& comm, const Model& model);
// With the states of these labels terminal too.
Model with_terminal_states(Comm& comm, const Model& model, const std::vector<std::string>& labels);

double memory_for_a_rank(const Settings& settings, const markov::ModelSize& whole,
                         double reading_bytes, int ranks);
// Refuses a model that this machine cannot hold and solve.
void require_fit(const Comm& comm, const Settings& settings, const markov::ModelSize& whole,
                 double reading_bytes = 0);

InputError no_action_error(std::string_view state);

// "100 states and 1,200 transitions"
std::string counts_of(const markov::ModelSize& size);

}  // namespace dist::problem
