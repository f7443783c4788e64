#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "base/control.hpp"
#include "base/interval.hpp"
#include "markov/model/model.hpp"
#include "markov/solve/thresholds.hpp"
#include "markov/solve/unfinished.hpp"
#include "parallel/layout/exchange_kind.hpp"

namespace dist::markov {

enum class Criterion { discounted, total, average, finite };
enum class Method { automatic, value_iteration, gauss_seidel, modified_policy, policy_iteration };

struct Problem {
  Sense objective = Sense::minimize;
  Criterion criterion = Criterion::discounted;
  double discount = 1.0;     // below 1 when discounted; not read under total and average
  std::int64_t horizon = 0;  // finite only
  double temperature = 0;    // of logit shocks; discounted or finite only
  // Set if there are values after the last stage: their largest size. They are then the start,
  // unless that is a checkpoint.
  std::optional<double> terminal_magnitude;
  bool has_one_gain = false;  // average: this is known, so the graph is never searched for others
};

struct Options {
  Method method = Method::automatic;
  double tolerance = 1e-6;
  std::optional<double> absolute_tolerance;
  std::int64_t max_iterations = 1'000'000;
  std::optional<int> comm_period;  // sweeps between exchanges; 1 if unset
  ExchangeKind exchange = ExchangeKind::halo;
  Thresholds thresholds = Thresholds::usual();
};

// Values and actions of a rank's block, in the sign of the model's payoffs. There is one stage,
// except under a finite horizon, where the stages follow each other from the last to the first.
struct Table {
  std::int64_t stages = 0;
  std::vector<double> values;  // stages x states of the block
  std::vector<Index> actions;  // likewise
  std::vector<double> gains;   // for each state, in a solution under `average`
};

// What a run goes on from: a checkpoint, or an earlier solution. Only a finite horizon reads the
// actions. With no stages, the run starts afresh.
struct Snapshot {
  std::int64_t iterations = 0;
  Table table;
  Unfinished unfinished;  // of the reach criterion or a property, in place of the table
};

// The times and bytes are this rank's, since the previous event.
struct IterationEvent {
  std::int64_t iteration = 0;
  Method method = Method::automatic;
  double error_bound = 0;  // infinite while nothing is proven
  double target = 0;       // the bound that would end the run
  double compute_seconds = 0;
  double communication_seconds = 0;
  std::int64_t bytes_sent = 0;
};

// Every rank calls each hook but `poll` at the same point, so those may communicate. If one throws
// on any rank, the solve ends on all of them with that error.
struct Hooks {
  std::function<void(const IterationEvent&)> on_iteration = [](const IterationEvent&) {};
  std::function<void(std::string_view)> on_decision = [](std::string_view) {};
  Poll poll = [] { return Demand::carry_on; };
  std::function<void(const Snapshot&)> save = [](const Snapshot&) {};
  // Where there are no iterations: this rank's explored states, or its sweeps for a property. It is
  // called many times a second, at no common point, so it must not communicate.
  std::function<void(std::int64_t)> on_progress = [](std::int64_t) {};
};

enum class Stop {
  converged,
  iteration_cap,
  precision_limit,  // float64 cannot prove the tolerance
  interrupted,      // a checkpoint was saved, if an iteration had begun
  unbounded,        // total: the value of `witness` is infinite or undefined
};

// All but the table and the times is the same on every rank.
struct Solution {
  Stop stop = Stop::converged;
  Table table;                        // no stages when interrupted or unbounded
  Method method = Method::automatic;  // the one that ended the run
  std::int64_t iterations = 0;
  std::int64_t exchanges = 0;
  double error_bound = 0;
  double target = 0;
  double slack = 0;            // total: the bound holds also if every backup is off by this much
  std::optional<double> gain;  // of all states if they share one, or else of the initial state
  std::optional<Interval> initial_bounds;  // if they are tighter than `error_bound` says
  Index witness = 0;
  double communication_seconds = 0;
  bool is_of_pairs = false;  // of a state and a given policy's memory; the table has only some
};

}  // namespace dist::markov
