#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "markov/input/matrices/sparse_matrix.hpp"
#include "markov/input/named_model.hpp"

namespace dist::formats {

// The rows of P for some states, as the file has them.
struct StoredRows {
  Range states;
  std::span<const std::int64_t> starts;
  std::span<const Index> next_states;
  std::span<const double> probabilities;
};

// A model stored as a matrix P with row s * actions + a, and a payoff for each row.
struct MatrixModel {
  std::unique_ptr<SparseMatrix> transitions;
  markov::Sense objective = markov::Sense::minimize;
  // Called for ascending ranges of states.
  std::function<std::vector<double>(const StoredRows&)> payoffs;
  // They set this if a row pays more for one outcome than another.
  std::shared_ptr<bool> has_mean_payoffs = std::make_shared<bool>();

  std::int64_t states() const { return transitions->shape().columns; }
  std::int64_t actions() const { return transitions->shape().rows / states(); }
  // Refuses a P that is not (S * A) x S. The two above need that.
  void check_shape() const;
  // Throws, saying what the payoffs' shape should be.
  [[noreturn]] void refuse_payoffs(const std::string& name, const std::string& shape) const;
};

// Collective.
NamedModel read_matrices(Comm& comm, const MatrixModel& stored, const ModelRequest& request);

}  // namespace dist::formats
