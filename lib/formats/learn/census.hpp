#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace dist::formats {

enum class CellKind : std::uint8_t {
  missing,
  number,            // also True and False
  formatted_number,  // such as $1,200 or 15%, which is no level of a category either
  word,
};

CellKind kind_of_cell(std::string_view cell);

// What the cells of one column were. The censuses of several parts of a table add up.
struct Census {
  std::array<std::int64_t, 4> cells{};  // by CellKind
  std::int64_t counting_up = 0;         // numbers that are 1 more than in the row above
  std::int64_t unseen = 0;              // levels that the encoding lacks
  // A HyperLogLog sketch (Flajolet et al., 2007) of hashed levels, which are not kept.
  std::array<std::uint8_t, 256> sketch{};

  void add(CellKind kind) { ++cells[static_cast<int>(kind)]; }
  void add_hash(std::uint64_t hash);
  Census operator+(const Census& other) const;

  std::int64_t count(CellKind kind) const { return cells[static_cast<int>(kind)]; }
  std::int64_t rows() const { return cells[0] + cells[1] + cells[2] + cells[3]; }
  bool has_only_numbers() const {
    return count(CellKind::word) + count(CellKind::formatted_number) == 0;
  }
  // False for numbers with a few words among them, which are more likely typing errors.
  bool is_category() const;
  double estimated_levels() const;
};

// A warning about a column that is nearly an identifier, or a category that was found to be one
// though it is mostly numbers. Empty for any other. `levels` is 0 for a numeric column.
std::string doubt_about_column(const Census& census, const std::string& name, double levels,
                               bool was_listed);

// A warning about levels that training never saw. Empty if there are none.
std::string doubt_about_unseen(std::span<const Census> census, std::span<const std::string> names);

// A warning about two levels that look alike, or about numbers with a unit. Empty if there is none.
std::string doubt_about_levels(const std::string& name, std::span<const std::string> levels);

}  // namespace dist::formats
