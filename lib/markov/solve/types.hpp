#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "base/control.hpp"
#include "base/interval.hpp"
#include "markov/graph/exchange_kind.hpp"
#include "markov/graph/partition_limits.hpp"
#include "markov/model/model.hpp"
#include "markov/solve/linear/thresholds.hpp"

namespace dist::vi {

enum class Criterion { discounted, total, average, finite };
enum class Method { automatic, value_iteration, gauss_seidel, modified_policy, policy_iteration };
using graph::ExchangeKind;
using mdp::Index;

struct Problem {
  mdp::Objective objective = mdp::Objective::minimize;
  Criterion criterion = Criterion::discounted;
  double discount = 1.0;     // below 1 when discounted; not read under total and average
  std::int64_t horizon = 0;  // finite only
};

// The sizes at which the solver changes its means. No answer depends on them. Tests lower them, so
// that small models take the paths of large ones.
struct Thresholds {
  // Policy iteration solves a model with at most this many states in float64 from the start, and
  // `automatic` goes straight to it: the factors then cost less than a few sweeps.
  Index small_states = 500;
  // Above this many slots, a backup prefetches values that lie `scattered_distance` apart. That
  // takes a fifth off a random model's time, and is a loss while the values fit in a cache.
  Index cached_values = 1 << 20;
  Index scattered_distance = 1 << 16;
  // The widest row whose columns a policy's sweeps store in 16 bits.
  Index narrow_row = 65'535;
  // An order from the goal pays only if states lie this many steps from it, in the mean.
  double least_mean_depth = 16;
  // BiCGStab gets this many steps with Gauss-Seidel, then this many with relaxed factors, before
  // multigrid takes over.
  int plain_krylov_steps = 5;
  int relaxed_krylov_steps = 50;
  // Within an iteration, Hooks::poll is called whenever a rank has visited about this many states.
  std::int64_t poll_period = 4'000'000;
  linear::Thresholds linear;
  graph::PartitionLimits partition;
};

struct Options {
  Method method = Method::automatic;
  double tolerance = 1e-6;
  std::optional<double> absolute_tolerance;
  std::int64_t max_iterations = 1'000'000;
  std::optional<int> comm_period;  // sweeps between exchanges; 1 if unset
  ExchangeKind exchange = ExchangeKind::halo;
  Thresholds thresholds;
};

// Values and actions of a rank's block, in the sign of the model's payoffs. There is one stage,
// except under a finite horizon, where the stages follow each other from the last to the first.
struct Table {
  std::int64_t stages = 0;
  std::vector<double> values;  // stages x states of the block
  std::vector<Index> actions;  // likewise
};

// What a run goes on from: a checkpoint, or an earlier solution. Only a finite horizon reads the
// actions. With no stages, the run starts afresh.
struct Snapshot {
  std::int64_t iterations = 0;
  Table table;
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

// Every rank calls each hook at the same point, so a hook may communicate. If one throws on any
// rank, the solve ends on all of them with that error.
struct Hooks {
  std::function<void(const IterationEvent&)> on_iteration = [](const IterationEvent&) {};
  std::function<void(std::string_view)> on_decision = [](std::string_view) {};
  std::function<Demand()> poll = [] { return Demand::carry_on; };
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
  no_single_gain,   // average: `witness` and `other_witness` have different gains
};

// All but the table and the times is the same on every rank.
struct Solution {
  Stop stop = Stop::converged;
  Table table;                        // no stages when interrupted, unbounded or without one gain
  Method method = Method::automatic;  // the one that ended the run
  std::int64_t iterations = 0;
  std::int64_t exchanges = 0;
  double error_bound = 0;
  double target = 0;
  std::optional<double> gain;
  std::optional<mdp::Interval> initial_bounds;  // if they are tighter than `error_bound` says
  Index witness = 0;
  Index other_witness = 0;
  double communication_seconds = 0;
};

}  // namespace dist::vi
