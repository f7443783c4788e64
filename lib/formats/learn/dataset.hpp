#pragma once

#include <optional>
#include <string>
#include <vector>

#include "comm/comm.hpp"
#include "core/partition.hpp"
#include "formats/learn/columns.hpp"
#include "formats/learn/rows.hpp"

namespace dist::formats {

// Of a model's input: the columns of a table, or nothing for LIBSVM.
using InputForm = std::optional<TableColumns>;

// Part `part` of `parts` of one file, which must be of the given form.
void read_rows(const std::string& path, const InputForm& form, const DataOptions& options, int part,
               int parts, RowSink& sink);

// Ranks from `first_reader` on take a part of each file; the others get no rows.
struct DataFiles {
  std::vector<std::string> paths;
  int first_reader = 0;
  DataOptions options;
  bool is_standardized = false;  // the columns of a LIBSVM file will be
  bool count_only = false;       // check the rows, and keep none
  // Called every few hundred KiB. It may throw, to end the reading.
  std::function<void()> check_for_stop = [] {};
};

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

// Collective. Adds a warning if the sink's rows had levels that training never saw.
void note_unseen_levels(Comm& comm, const std::string& path, const InputForm& form, RowSink& sink);

// Replaces the numbers of labels by the positions of their classes, or by -1.
void assign_classes(RowSink& sink, const std::vector<std::string>& classes);

}  // namespace dist::formats
