#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/control.hpp"
#include "learn/objectives/model.hpp"
#include "learn/objectives/problem.hpp"
#include "learn/server/gate.hpp"

namespace dist::ps {

// `automatic` is sdca, and then lbfgs if sdca has become slow. lbfgs does not use the servers.
enum class Method { automatic, sdca, sgd, adagrad, lbfgs };

constexpr bool takes_gradient_steps(Method method) {
  return method == Method::sgd || method == Method::adagrad;
}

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
  // The most that lbfgs may take on a rank, if that is less than the machine has free.
  std::optional<double> lbfgs_bytes;
};

// Which ranks serve and which work. Servers come first; a lone rank does both, whatever is asked.
struct Roles {
  Roles(int ranks, int dedicated_servers)
      : servers(dedicated_servers > 0 ? dedicated_servers : ranks),
        first_worker(ranks > 1 ? dedicated_servers : 0),
        workers(ranks - first_worker) {}

  bool serves(int rank) const { return rank < servers; }
  bool works(int rank) const { return rank >= first_worker; }

  int servers;
  int first_worker;
  int workers;
};

// Which columns are penalised as if they had the variance 1.
enum class Standardize { none, dense_columns, all };

// What to learn, and from which rows. All but the examples is the same on every rank.
struct Task {
  learn::Examples examples;  // any share of the rows
  std::int64_t width = 0;    // of the model: no feature is larger than width - 1
  const learn::Loss* loss = &learn::loss_named("logistic");
  std::vector<std::string> classes;  // two or more, each with a row; none if the labels are numbers
  learn::Penalty penalty;
  Standardize standardize = Standardize::none;
  bool balance_classes = false;  // scale the row weights so that each class weighs the same

  Task with_examples(learn::Examples others) const {
    return {std::move(others), width, loss, classes, penalty, standardize, balance_classes};
  }
  // With no weights and no intercept.
  learn::Model blank_model() const { return {.loss = loss, .classes = classes, .width = width}; }
};

struct Progress {
  double epochs = 0;  // passes over the rows, those of lbfgs included
  Clock clocks = 0;   // the slowest worker's
  std::int64_t updates = 0;
  Clock max_staleness = 0;
  Method method = Method::automatic;  // the one at work
};

inline std::int64_t epochs_begun(const Progress& progress) {
  return static_cast<std::int64_t>(std::ceil(progress.epochs - 1e-9));
}

// What a run resumes from: a checkpoint, or with no progress, any earlier model.
struct Snapshot {
  Progress progress;
  learn::Model model;  // this rank's piece, or the whole model on every rank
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
  out_of_memory,    // lbfgs was to take over, and does not fit
  diverged,
  interrupted,  // a checkpoint was saved
};

// With a tolerance of 0, a run is meant to end at its cap.
inline bool is_answer(Stop stop, const Options& options) {
  if (stop == Stop::diverged || stop == Stop::out_of_memory) return false;
  return stop == Stop::converged || options.tolerance == 0;
}

// The same on every rank, except for the piece of the model.
struct Result {
  Stop stop = Stop::converged;
  learn::Model model;  // finite; not worth keeping after a divergence
  Progress progress;
  double objective = 0;
  double gap = 0;              // (objective - optimum) / optimum is at most this,
  bool gap_is_proven = false;  // or, without l2, is estimated to be
  std::int64_t rows = 0;
};

}  // namespace dist::ps
