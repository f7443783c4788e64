#pragma once

#include "comm/comm.hpp"
#include "ps/types.hpp"

namespace dist::ps {

// A task in the form that the optimisers take, and the way from there to a model and back.
//
// Only features that occur get a key. They are dealt to the servers in turn, the most frequent
// first, and each server's keys are consecutive. So the servers have equal work, a batch's sorted
// keys fall into one run for each, and the weights that most rows use share few cache lines.
class Prepared {
 public:
  // Collective.
  Prepared(Comm& comm, Roles roles, Task task);

  const learn::Problem& problem() const { return problem_; }
  learn::Examples& examples() { return examples_; }

  learn::Model model_of(const learn::Weights& weights) const;
  learn::Weights weights_of(const learn::Model& model) const;

 private:
  // The optimisers see (value - shift) * factor.
  struct Scaling {
    double shift = 0;
    double factor = 1;
  };

  void assign_keys(Comm& comm, Roles roles);
  void standardize(Comm& comm);
  void finish_moments(Comm& comm);
  void measure_moments(Comm& comm);
  Scaling scaling(std::int64_t key) const { return scalings_.empty() ? Scaling{} : scalings_[key]; }

  learn::Model blank_;
  learn::Examples examples_;
  learn::Problem problem_;
  Buffer<learn::Key> feature_of_key_;
  std::vector<Scaling> scalings_;
};

}  // namespace dist::ps
