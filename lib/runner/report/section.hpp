#pragma once

#include "base/text_table.hpp"
#include "runner/report/plots.hpp"
#include "runner/report/study.hpp"

namespace dist::report {

// A table that is too long for the terminal, and is on the page only.
struct Details {
  std::string title;
  TextTable table;
  std::string note;
};

// What a report says of one job.
struct Section {
  std::string job;
  TextTable table;
  std::vector<Figure> figures;
  std::string note;  // how to read the table
  Details details;

  void add(std::optional<Figure> figure) {
    if (figure) figures.push_back(std::move(*figure));
  }
};

Section solver_section(const Study& study);  // vi-solve and ps-train
Section program_section(const Study& study);
Section collectives_section(const Study& study);
Section exchange_section(const Study& study);

}  // namespace dist::report
