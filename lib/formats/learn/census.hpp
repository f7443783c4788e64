#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "formats/learn/encoding.hpp"

namespace dist::formats {

enum class CellKind : std::uint8_t {
  missing,
  number,            // also True and False
  formatted_number,  // such as $1,200, $6M or 15%, which is no level of a category either
  word,
};

CellKind kind_of_cell(std::string_view cell);

// Counts different values by their hashes: HyperLogLog (Flajolet et al., 2007).
struct Sketch {
  std::array<std::uint8_t, 256> longest{};

  void add(std::uint64_t hash);
  Sketch operator+(const Sketch& other) const;
  double estimate() const;
};

// What the cells of one column were. The censuses of several parts of a table add up.
struct Census {
  std::array<std::int64_t, 4> cells{};  // by CellKind
  std::int64_t unseen = 0;              // levels that the encoding lacks
  std::int64_t steps = 0;               // numbers that are 1 more than in the row above
  double lowest_step = INFINITY, highest_step = -INFINITY;
  Sketch levels;   // of a category, without those that may mark a gap
  Sketch amounts;  // those of them that are a number, with or without a unit

  void add(CellKind kind) { ++cells[static_cast<int>(kind)]; }
  void add_step(double value);
  CellKind add_level(std::string_view cell, std::uint64_t hash);
  Census operator+(const Census& other) const;

  std::int64_t count(CellKind kind) const { return cells[static_cast<int>(kind)]; }
  std::int64_t rows() const { return cells[0] + cells[1] + cells[2] + cells[3]; }
  bool has_only_numbers() const {
    return count(CellKind::word) + count(CellKind::formatted_number) == 0;
  }
  // False if at least half of the cells, or of the different values, are numbers.
  bool is_category() const;
};

// A warning about a column that is nearly an identifier, or else nothing. `levels` is 0 for a
// numeric column.
std::string doubt_about_column(const std::string& path, const Census& census,
                               const std::string& name, double levels);

// A warning about levels that training never saw. Empty if there are none.
std::string doubt_about_unseen(std::span<const Census> census, std::span<const std::string> names);

// The first level with each outline. Empty if the column's levels are not to be compared.
std::map<std::string, std::string> outlines_of(const Encoding::Column& column);

// Throws an InputError if two levels of a column look alike.
void refuse_alike_levels(const std::string& path, const Encoding& encoding,
                         std::span<const std::string> names);

}  // namespace dist::formats
