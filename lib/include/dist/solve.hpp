#pragma once

#include <cstdint>
#include <dist/controller.hpp>
#include <dist/model.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dist {

// The payoffs at a stage, which counts from 0: states x actions, of the whole model.
using StagePayoffs = std::function<std::vector<double>(std::int64_t stage)>;

// The [model] and [solver] keys of `dist vi-solve`, with its meanings and defaults.
struct SolveOptions {
  std::optional<std::string> objective = {};  // "min" or "max"
  std::optional<std::string> criterion = {};  // "discounted", "total", "average", "finite", "reach"
  std::optional<double> discount = {};
  std::optional<double> discount_rate = {};
  std::optional<std::int64_t> horizon = {};
  std::optional<double> temperature = {};
  std::optional<std::string> initial = {};  // states go by their labels
  std::vector<std::string> terminal = {};
  std::vector<std::string> goal = {};

  std::optional<std::string> method = {};
  std::optional<double> tolerance = {};
  std::optional<double> absolute_tolerance = {};
  std::optional<std::int64_t> max_iterations = {};
  std::optional<std::int64_t> comm_period = {};
  std::optional<std::string> exchange = {};

  std::span<const double> init = {};  // a value for each state of the model, to start from
  int ranks = 1;                      // threads, for a model that has no communicator
  StopCheck should_stop = {};

  // solver.init and solver.policy: a run folder, a table that is matched by label, or a .npy.
  // States that `init_file` lacks start from 0.
  std::string init_file = {};
  std::string policy_file = {};

  // Under a finite horizon: each state's value after the last stage, or a file as `init_file` is.
  std::span<const double> terminal_values = {};
  std::string terminal_values_file = {};
  // Under a finite horizon, in place of the model's payoffs. It is called once for each stage, from
  // the last. The Solution keeps it, and calls it again for q_values(), choice_probabilities() and
  // to_bytes(), which refuse payoffs that have changed.
  StagePayoffs stage_payoffs = {};
};

// An answer within the tolerance. Its arrays cover the whole model, stage after stage under a
// finite horizon. If the model has a communicator, the methods that return them are collective.
class DIST_API Solution {
 public:
  // At the initial state, if the options or the model name one: under a finite horizon at the first
  // stage, and under "average" the gain.
  std::optional<double> value() const;
  double error_bound() const;  // on every value; under "average", on every gain
  // Under "average": that of the initial state, or of all states if they share one.
  std::optional<double> gain() const;
  std::int64_t iterations() const;
  std::int64_t stages() const;  // the horizon, or 0
  // About the options' files, on every rank. Those about the model are the model's.
  const std::vector<std::string>& warnings() const;

  std::vector<double> values() const;
  std::vector<std::int32_t> policy() const;  // -1 in a terminal state
  // Each state's own; empty unless under "average".
  std::vector<double> gains() const;

  // states x actions, with the worst infinity for an action that is unavailable.
  std::vector<double> q_values() const;
  // states x actions: the probability that the policy takes each action.
  std::vector<double> choice_probabilities() const;
  // The long-run share of time in each state, from the initial state or else from a uniform start.
  std::vector<double> distribution(const StopCheck& should_stop = {}) const;
  // The policy, in just the states that it reaches from the initial one.
  Controller reached() const;

  // This rank's states only, which needs no communication.
  std::int64_t first_state() const;
  std::vector<double> block_values() const;
  std::vector<std::int32_t> block_policy() const;

  // As for a Model, which the bytes include.
  std::string to_bytes() const;
  static Solution from_bytes(std::string_view bytes);

 private:
  friend struct Internals;
  struct State;
  explicit Solution(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// Collective. The optimal values, and a policy that earns them.
DIST_API Solution solve(const Model& model, const SolveOptions& options);

// Collective. The values of a given policy, which has the form of Solution::policy(). One stage of
// actions serves for all stages.
DIST_API Solution evaluate(const Model& model, std::span<const std::int32_t> policy,
                           const SolveOptions& options);
// The same for one with memory, chances or gaps. A state that it does not cover has the value NaN.
DIST_API Solution evaluate(const Model& model, const Controller& policy,
                           const SolveOptions& options);

}  // namespace dist
