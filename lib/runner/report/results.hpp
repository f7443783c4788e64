#pragma once

#include <fmt/core.h>

#include <array>

#include "formats/text/csv.hpp"
#include "runner/report/study.hpp"

namespace dist::report {

// The rows of a table in a run folder, by column name.
class ResultRows {
 public:
  explicit ResultRows(const std::string& path)
      : layout_(formats::read_layout(path, {}, {.names = {"median_us", "latency_us"}})),
        reader_(layout_) {}

  bool next() { return reader_.next_row(); }
  std::string text(std::string_view name) const { return printable(reader_.cell(index(name))); }
  double number(std::string_view name) const { return reader_.number(index(name)); }
  // Refuses anything but 0, ..., limit - 1.
  int below(std::string_view name, int limit) const {
    const double value = number(name);
    if (value < 0 || value >= limit) reader_.refuse(index(name), "is out of range", "");
    return static_cast<int>(value);
  }

 private:
  std::size_t index(std::string_view name) const {
    if (const auto found = layout_.find(name)) return *found;
    throw InputError(layout_.path, fmt::format("has no column {}", name),
                     "restore the file as dist wrote it");
  }

  formats::CsvLayout layout_;
  formats::CsvReader reader_;
};

}  // namespace dist::report
