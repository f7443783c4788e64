#pragma once

#include "learn/server/dense_columns.hpp"
#include "learn/server/sharding.hpp"
#include "learn/server/sparse_columns.hpp"
#include "learn/server/types.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::ps {

// A task in the form that the optimisers take, and the way from their weights to a model and back.
// The constructor and both conversions are collective.
class Prepared {
 public:
  Prepared(Comm& comm, Task task, const Options& options);

  learn::Setting setting() { return {problem_, examples_, sharding_}; }
  const Sharding& sharding() const { return sharding_; }
  std::int64_t given_rows() const { return given_rows_; }  // with those of weight 0
  bool rows_moved() const { return rows_moved_; }

  learn::Model model_of(const learn::Weights& weights);
  learn::Weights weights_of(const learn::Model& piece);

 private:
  void measure_moments();
  void choose_block();
  double factor_of(std::int64_t slot) const;
  double shift_of(std::int64_t slot) const;
  std::vector<double> total_over_ranks(std::vector<long double> parts);

  Comm& comm_;
  learn::Model blank_;
  std::int64_t given_rows_;
  learn::Examples examples_;
  double offset_shift_;
  std::vector<ColumnScaling> dense_scalings_;  // by feature
  bool rows_moved_;
  Sharding sharding_;
  learn::Problem problem_;
  SparseScalings sparse_scalings_;
};

// What training takes on a rank, beside its rows.
double training_bytes(double rows, double entries, double keys, double slots, int outputs);

}  // namespace dist::ps
