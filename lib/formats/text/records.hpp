#pragma once

#include <string>

#include "base/partition.hpp"
#include "formats/text/cells.hpp"
#include "formats/text/lines.hpp"

namespace dist::formats {

// One of the parts into which readers cut a table.
struct TablePiece {
  int part = 0;
  int parts = 1;
  // Whether to follow the quotes from the top of the file. Otherwise the part is taken to start
  // outside a quoted cell, and the part before it ends in an open quote if that is wrong.
  bool follows_quotes = false;
};

// The records of a table, cut into cells. A record is a line that is not empty, or several if a
// quoted cell has line breaks, each of which reads as a space.
class RecordReader {
 public:
  // Lines that start before the offset `first` are passed over.
  RecordReader(const std::string& path, char separator, std::int64_t first = 0,
               TablePiece piece = {});

  bool next();

  std::string_view text() const { return text_; }
  const CellSplitter& cut() const { return splitter_; }
  Quotes quotes() const { return quotes_; }
  bool spans_lines() const { return !joined_.empty(); }
  bool is_ascii() const { return lines_.is_ascii() && !spans_lines(); }
  bool follows_blank_line() const { return lines_.has_blank_line(previous_end_, offset_); }
  std::int64_t offset() const { return offset_; }
  std::int64_t end_offset() const { return end_; }
  double progress() const { return lines_.progress(); }

 private:
  bool next_line(std::string_view& line);
  void join_lines();

  LineReader lines_;
  CellSplitter splitter_;
  std::int64_t first_;
  Range own_;  // the offsets at which the part's records may start
  std::string_view text_;
  std::string joined_;
  Quotes quotes_ = Quotes::closed;
  std::int64_t offset_ = 0, end_ = -1, previous_end_ = -1;
};

inline constexpr std::string_view bad_quotes =
    "a quoted cell is never closed, or has text after its closing quote";
inline constexpr std::string_view bad_quotes_remedy =
    "close the quote, and double any quote inside the cell";

}  // namespace dist::formats
