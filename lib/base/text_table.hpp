#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace dist {

// Rows of cells under a header.
struct TextTable {
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;

  // Whether every cell below the header starts with a digit or a sign, or is empty.
  bool is_numeric(std::size_t column) const {
    return std::all_of(rows.begin(), rows.end(), [&](const auto& row) {
      return row[column].empty() || row[column].find_first_of("0123456789+-") == 0;
    });
  }

  void drop_empty_columns() {
    for (auto column = std::ssize(header) - 1; column >= 0 && !rows.empty(); --column) {
      const auto is_empty = [&](const auto& row) { return row[column].empty(); };
      if (!std::all_of(rows.begin(), rows.end(), is_empty)) continue;
      header.erase(header.begin() + column);
      for (auto& row : rows) row.erase(row.begin() + column);
    }
  }

  // Whole lines for a terminal, with numbers flush right.
  std::string aligned() const {
    const auto width_of = [](const std::string& cell) {
      return std::count_if(cell.begin(), cell.end(), [](char c) { return (c & 0xc0) != 0x80; });
    };
    std::vector<std::string> lines(rows.size() + 1);
    for (std::size_t column = 0; column < header.size(); ++column) {
      auto width = width_of(header[column]);
      for (const auto& row : rows) width = std::max(width, width_of(row[column]));
      const bool right = is_numeric(column);
      for (std::size_t line = 0; line < lines.size(); ++line) {
        const std::string& cell = line == 0 ? header[column] : rows[line - 1][column];
        const std::string padding(width - width_of(cell), ' ');
        lines[line] += (right ? padding + cell : cell + padding) + "  ";
      }
    }
    std::string text;
    for (const std::string& line : lines) {
      text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    return text;
  }
};

}  // namespace dist
