#pragma once

#include <memory>
#include <optional>
#include <span>

#include "learn/objectives/objective.hpp"
#include "learn/optimizers/batches.hpp"

namespace dist::learn {

// A table of parameters is either a server's shard, by slot, or a worker's copy, by key.
enum class Side { server, worker };

// A method that trains through a parameter server. A table has width() floats for each feature. A
// worker turns a batch and its copy into an update, which has one float for each key of the batch
// and each output.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  virtual int width() const = 0;

  // On a worker. Reads only the batch's keys of `copy`.
  virtual void compute(const Batch& batch, std::span<const float> copy,
                       std::span<float> update) = 0;
  // `places` are slots or keys. May run beside compute().
  virtual void apply(Side side, std::span<const Key> places, std::span<const float> update,
                     std::span<float> table) const = 0;

  // The rest is called by all ranks together, with their shards and no update in flight.
  virtual void start(std::span<const double> weights, std::span<float> shard) = 0;
  // Writes the weights that the shard stands for, and may prepare it for the next round.
  virtual Assessment end_round(std::span<float> shard, std::span<double> weights) = 0;
  // In place of end_round(), if the round itself has shown the gap to be falling fast, and still
  // well above `wanted_gap`: prepares the next without a pass over the rows. Returns whether it
  // did.
  virtual bool skip_assessment(std::span<float> /*shard*/, std::span<double> /*scratch*/,
                               double /*wanted_gap*/) {
    return false;
  }
  // Progress has become slow. While it is fast, the weights move by noise, and momentum does harm.
  virtual void accelerate() {}
};

// How the workers' updates overlap.
struct Overlap {
  Buffer<float> batches_touching;  // by slot: how many of all workers' batches have the feature
  double batches = 0;              // of all workers
  // How many updates, its own among them, are computed from about the same weights.
  int concurrent_updates = 1;
};

// These are collective.

// Stochastic dual coordinate ascent. It has no learning rate. `warm`: the first weights are good.
std::unique_ptr<Optimizer> make_sdca(const Setting& setting, Objective& objective, Overlap overlap,
                                     bool warm);

// Both take the mean gradient of a batch. With no rate, they choose one.
std::unique_ptr<Optimizer> make_sgd(const Setting& setting, Objective& objective, Overlap overlap,
                                    std::optional<double> learning_rate);
std::unique_ptr<Optimizer> make_adagrad(const Setting& setting, Objective& objective,
                                        Overlap overlap, std::optional<double> learning_rate);

}  // namespace dist::learn
