#pragma once

#include <optional>

#include "learn/data/dataset.hpp"
#include "learn/service/settings.hpp"

namespace dist::problem {

// Everything that training reads, checked before the first epoch.
struct TrainingInput {
  formats::TrainingData data;  // whose examples have moved to the task
  ps::Task task;
  std::optional<learn::Examples> test;

  // "100 rows, 8 features, 2 classes, logistic loss"
  std::string describe() const;
  // Adds a warning if several numbers became classes because no loss was named.
  void warn_of_chosen_loss(const Training& training);
};

// Throws if no loss was named, and the classes are evidently amounts.
void refuse_amounts(const Training& training, std::span<const std::string> classes,
                    std::int64_t rows, std::string_view where);

// Collective.
TrainingInput load_input(Comm& comm, const Training& training, const ps::Hooks& hooks = {});

// Collective. Checks the input, and keeps no rows.
TrainingInput survey_input(Comm& comm, const Training& training);

// This rank's piece of the model that train.init names, if any. It does not communicate.
std::optional<ps::Snapshot> read_init(const Comm& comm, const Training& training,
                                      const TrainingInput& input);

double bytes_of_rows(double rows, double entries, int dense_columns, bool has_residues);

}  // namespace dist::problem
