#pragma once

#include <memory>
#include <span>
#include <vector>

#include "formats/text/csv.hpp"
#include "learn/data/cell_cache.hpp"
#include "learn/data/census.hpp"
#include "learn/data/encoding.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::formats {

// The stochastic optimisers work in single precision.
inline constexpr double largest_value = std::numeric_limits<float>::max();
inline constexpr std::string_view too_large_remedy = "rescale the column to stay below 3e38";

// Turns the cells of a table's rows into entries.
class Encoder {
 public:
  enum class Mode {
    apply,  // the encoding is complete; a level that it lacks sets no feature
    learn,  // it has only the kinds of the columns; the keys are provisional until finish()
    probe,  // the same, but the kinds are a guess, so a word among numbers is only counted
  };

  Encoder(Encoding encoding, Mode mode);
  ~Encoder();

  // Appends the entries of the reader's row, whose column j is its cell cells[j]. The reader
  // is a CsvReader or a FrameReader.
  template <class Reader>
  void add_row(const Reader& reader, std::span<const std::size_t> cells, learn::Examples& examples,
               learn::KeyAllocator& keys);

  const Encoding& encoding() const { return encoding_; }
  // Collective. For each column, over all ranks.
  std::vector<Census> census(Comm& comm) const;

  // Collective. Completes the encoding, which is the same at any rank count, and gives the examples
  // their final keys.
  Encoding finish(Comm& comm, std::span<const Census> census, learn::Examples& examples) &&;

 private:
  struct Levels;

  template <class Reader>
  double number_in(const Reader& reader, std::size_t cell, std::size_t column);
  template <class Reader>
  CellCache::Meaning look_up(const Reader& reader, std::size_t cell, std::size_t column);

  Encoding encoding_;
  Mode mode_;
  std::vector<learn::Feature> firsts_;
  std::vector<std::size_t> numeric_;  // the columns of each kind
  std::vector<std::size_t> categories_;
  std::vector<Levels> levels_;  // by column
  CellCache cache_;
  std::vector<CellCache::Name> names_;  // of a row's categories
  learn::Key next_key_;
  std::vector<Census> census_;
  std::vector<double> previous_;  // by column, the number in the row above
};

// The cell as a number that a float can hold, with True and False as 1 and 0.
double bounded_number(const CsvReader& reader, std::size_t cell);

}  // namespace dist::formats
