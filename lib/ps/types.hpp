#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/control.hpp"
#include "core/partition.hpp"
#include "learn/model.hpp"
#include "learn/problem.hpp"
#include "ps/gate.hpp"

namespace dist::ps {

// `automatic` is sdca, and then lbfgs if sdca has become slow. lbfgs does not use the servers.
enum class Method { automatic, sdca, sgd, adagrad, lbfgs };

// Before each clock, a worker sleeps with this chance.
struct Straggler {
  double probability = 0;
  double delay_seconds = 0.02;
};

struct Options {
  Method method = Method::automatic;
  Clock staleness = 2;
  int servers = 0;
  std::optional<double> learning_rate;
  std::optional<std::int64_t> batch;
  std::int64_t epochs = 1000;
  std::optional<std::int64_t> max_updates;
  double tolerance = 1e-4;
  Straggler straggler;
  std::uint64_t seed = 1;
};

// Which ranks do what. Servers come first; a lone rank does both, whatever is asked.
struct Roles {
  Roles(int ranks, int dedicated_servers)
      : servers(dedicated_servers > 0 ? dedicated_servers : ranks),
        first_worker(ranks > 1 ? dedicated_servers : 0),
        workers(ranks - first_worker) {}

  bool serves(int rank) const { return rank < servers; }
  bool works(int rank) const { return rank >= first_worker; }
  // The keys that a rank serves.
  Range shard(int rank, std::int64_t keys) const {
    return serves(rank) ? block_of(keys, rank, servers) : Range{keys, keys};
  }

  int servers;
  int first_worker;
  int workers;
};

// What to learn, and from which rows. All but the examples is the same on every rank.
struct Task {
  learn::Examples examples;  // any share of the rows, keyed by feature
  std::int64_t features = 0;
  learn::Loss loss = learn::Loss::logistic;
  std::vector<std::string> classes;  // two or more, each with a row; none under the squared loss
  learn::Penalty penalty;
  bool standardize = false;
};

struct Progress {
  double epochs = 0;  // passes over the rows, those of lbfgs included
  Clock clocks = 0;   // the slowest worker's
  std::int64_t updates = 0;
  Clock max_staleness = 0;
  Method method = Method::automatic;  // the one at work
};

// What a run goes on from: a checkpoint, or with no progress, any earlier model.
struct Snapshot {
  Progress progress;
  learn::Model model;
};

// Since the previous event, with an item for each rank.
struct Activity {
  std::vector<double> compute_seconds;
  std::vector<double> wait_seconds;   // for the servers, or for the other workers to end a round
  std::vector<double> sleep_seconds;  // as a straggler
  std::vector<double> bytes_sent;
  std::vector<double> staleness;  // not by rank: item s counts the reads that were s clocks stale
};

struct RoundEvent {
  Progress progress;
  double objective = 0;
  double gap = 0;  // relative to the optimum; infinite while nothing is known
  Activity activity;
};

// Every rank calls each hook at the same point, so a hook may communicate.
struct Hooks {
  std::function<void(const RoundEvent&)> on_round = [](const RoundEvent&) {};
  std::function<void(std::string_view)> on_decision = [](std::string_view) {};
  std::function<Demand()> poll = [] { return Demand::carry_on; };
  std::function<void(const Snapshot&)> save = [](const Snapshot&) {};
};

enum class Stop {
  converged,
  epoch_cap,
  update_cap,
  precision_limit,  // float64 cannot show the tolerance
  diverged,
  interrupted,  // a checkpoint was saved
};

// The same on every rank.
struct Result {
  Stop stop = Stop::converged;
  learn::Model model;  // finite; not worth keeping after a divergence
  Progress progress;
  double objective = 0;
  double gap = 0;
  std::int64_t rows = 0;
};

}  // namespace dist::ps
