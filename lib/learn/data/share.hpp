#pragma once

#include <functional>
#include <string>
#include <vector>

#include "learn/data/rows.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::formats {

// Ranks from `first_reader` on take a part of each file; the others get no rows.
struct DataFiles {
  std::vector<std::string> paths;
  int first_reader = 0;
  DataOptions options;
  bool count_only = false;  // check the rows, and keep none
  // Called every few hundred KiB. It may throw, to end the reading.
  std::function<void()> check_for_stop = [] {};
};

// What a rank has read. A dry run counts rows, and keeps none.
struct Share {
  RowSink sink;
  std::vector<Range> row_numbers;  // which rows of the input it has, a run for each file
  std::int64_t rows = 0;           // of all ranks
  std::int64_t entries = 0;
};

// Collective. Reads this rank's part of every file into a sink that `make_sink` returns.
Share read_share(Comm& comm, const DataFiles& files, const InputForm& form,
                 const std::function<RowSink()>& make_sink);

}  // namespace dist::formats
