#pragma once

#include <string>
#include <vector>

#include "base/partition.hpp"
#include "learn/data/share.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::formats {

struct TrainingData {
  learn::Examples examples;        // this rank's; a class's target is its position
  std::vector<Range> row_numbers;  // which rows of the input they are, run after run
  std::int64_t rows = 0;           // of all ranks
  std::int64_t entries = 0;
  std::int64_t width = 0;
  std::vector<std::string> classes;
  InputForm form;
  std::vector<TableReading> readings;
  std::vector<std::string> warnings;  // on rank 0
};

// Collective.
TrainingData read_training_data(Comm& comm, const DataFiles& files, bool labels_are_classes);

// Collective. Adds its readings and warnings to `training`. A label that is none of the classes
// gets the target -1.
learn::Examples read_test_data(Comm& comm, const DataFiles& files, TrainingData& training);

// Replaces the numbers of labels by the positions of their classes, or by -1.
void assign_classes(RowSink& sink, const std::vector<std::string>& classes);

}  // namespace dist::formats
