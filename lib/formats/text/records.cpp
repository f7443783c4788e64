#include "formats/text/records.hpp"

#include <limits>

namespace dist::formats {
namespace {

constexpr std::int64_t past_all_lines = std::numeric_limits<std::int64_t>::max();

std::int64_t start_of_part(const std::string& path, int part, int parts) {
  return part == parts ? past_all_lines : LineReader(path, part, parts).chunk_offset();
}

}  // namespace

RecordReader::RecordReader(const std::string& path, char separator, std::int64_t first,
                           TablePiece piece)
    : lines_(piece.follows_quotes ? LineReader(path) : LineReader(path, piece.part, piece.parts)),
      splitter_(separator),
      first_(first),
      own_(piece.follows_quotes ? Range{start_of_part(path, piece.part, piece.parts),
                                        start_of_part(path, piece.part + 1, piece.parts)}
                                : Range{0, past_all_lines}) {}

bool RecordReader::next_line(std::string_view& line) {
  if (!lines_.next_line(line)) return false;
  end_ = lines_.offset_of(&line.back()) + 1;
  return true;
}

bool RecordReader::next() {
  for (previous_end_ = end_; next_line(text_); previous_end_ = end_) {
    offset_ = end_ - std::ssize(text_);
    if (offset_ >= own_.end) break;
    if (offset_ < first_ || (offset_ < own_.begin && text_.find('"') == text_.npos)) continue;
    joined_.clear();
    quotes_ = splitter_.split(text_);
    if (quotes_ == Quotes::open && !starts_as_comment(text_)) join_lines();
    if (offset_ >= own_.begin) return true;
  }
  return false;
}

void RecordReader::join_lines() {
  joined_ = text_;
  for (std::string_view line; quotes_ == Quotes::open && std::ssize(joined_) <= max_line_bytes;) {
    if (!next_line(line)) break;
    joined_.append(1, ' ').append(line);
    quotes_ = splitter_.split(std::string(1, '"').append(line));  // it starts inside quotes
  }
  text_ = joined_;
  quotes_ = splitter_.split(text_);
}

}  // namespace dist::formats
