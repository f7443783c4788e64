#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "learn/data/columns.hpp"

namespace dist::formats {

enum class CellKind : std::uint8_t {
  missing,
  number,     // also True and False
  formatted,  // such as $1,200, $6M or 15%, which is no level of a category either
  with_unit,  // such as 12 km, which may be one
  word,
};

CellKind kind_of_cell(std::string_view cell);

// Counts different values by their hashes: HyperLogLog (Flajolet et al., 2007).
struct Sketch {
  std::array<std::uint8_t, 256> longest{};

  void add(std::uint64_t hash);
  void include(const Sketch& other);
  double estimate() const;
};

// What the cells of one column were. The censuses of several parts of a table add up.
struct Census {
  std::array<std::int64_t, 5> cells{};  // by CellKind
  std::int64_t unseen = 0;              // levels that the encoding lacks
  std::int64_t steps = 0;               // numbers that are 1 more than in the row above
  double lowest_step = INFINITY, highest_step = -INFINITY;
  Sketch levels;   // of a category, without those that may mark a gap
  Sketch amounts;  // those of them that are a number, with or without a unit

  void add(CellKind kind) { ++cells[static_cast<int>(kind)]; }
  void add_step(double value);
  CellKind add_level(std::string_view cell, std::uint64_t hash);
  Census operator+(Census sum) const;

  std::int64_t count(CellKind kind) const { return cells[static_cast<int>(kind)]; }
  std::int64_t rows() const { return cells[0] + cells[1] + cells[2] + cells[3] + cells[4]; }
  bool has_only_numbers() const {
    return count(CellKind::missing) + count(CellKind::number) == rows();
  }
  // False if at least half of the cells, or of the different values, are numbers.
  bool is_category() const;
};

// Gives the columns the kinds that the census shows. Returns whether the rows that it counted were
// read rightly as they were.
bool revise_kinds(Encoding& kinds, const std::vector<Census>& census);

// Throws an InputError if two levels of a column look alike. Returns warnings about the columns
// that are nearly identifiers.
std::vector<std::string> check_columns(const std::string& path, const TableColumns& form,
                                       std::span<const Census> census);

// Adds a warning if the rows had levels that training never saw.
void note_unseen_levels(const std::string& path, const TableColumns& form,
                        std::span<const Census> census, std::vector<std::string>& warnings);

// The first level with each outline. Empty if the column's levels are not to be compared.
std::map<std::string, std::string> outlines_of(const Encoding::Column& column);

}  // namespace dist::formats
