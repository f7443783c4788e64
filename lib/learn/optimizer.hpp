#pragma once

#include <memory>
#include <optional>
#include <span>

#include "learn/objective.hpp"
#include "learn/problem.hpp"

namespace dist::learn {

struct Batch {
  std::span<const Row> rows;
  std::span<const Key> keys;  // those that the rows touch, ascending; the intercept's comes first
};

// A method that trains through a parameter server. The servers hold a table of width() floats for
// each key. A worker turns a batch and its copy of the table into an update, which has one float
// for each key of the batch and each output.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  virtual int width() const = 0;

  // On a worker. Reads only the batch's keys of `table`.
  virtual void compute(const Batch& batch, std::span<const float> table,
                       std::span<float> update) = 0;
  // On a server, and on a worker for its own copy. May run beside compute().
  virtual void apply(std::span<const Key> keys, std::span<const float> update,
                     std::span<float> table) const = 0;

  // The rest is called by all ranks together, with the whole table and no update in flight.
  virtual void start(std::span<const double> weights, std::span<float> table) = 0;
  // Writes the weights that the table stands for, and may prepare the table for the next round.
  virtual Assessment end_round(std::span<float> table, std::span<double> weights) = 0;
};

// What an optimiser works on. All of it outlives the optimiser.
struct Setting {
  const Problem& problem;
  const Examples& examples;
  const SumOverRanks& sum;
  // How many updates, its own among them, are computed from about the same weights.
  int concurrent_updates = 1;
};

// For each key, the share of all workers' batches that touch it.
using BatchShares = Buffer<float>;

// Stochastic dual coordinate ascent. It has no learning rate. `warm`: the first weights are good.
std::unique_ptr<Optimizer> make_sdca(const Setting& setting, BatchShares shares, bool warm);

// Both take the mean gradient of a batch. With no rate, they choose one.
std::unique_ptr<Optimizer> make_sgd(const Setting& setting, BatchShares shares,
                                    std::optional<double> learning_rate);
std::unique_ptr<Optimizer> make_adagrad(const Setting& setting, BatchShares shares,
                                        std::optional<double> learning_rate);

}  // namespace dist::learn
