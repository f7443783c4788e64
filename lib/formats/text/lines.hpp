#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace dist::formats {

inline constexpr std::int64_t max_line_bytes = 64 << 20;

// A compressed file may unpack to this many bytes, or to this many times its size if that is more.
inline constexpr std::int64_t always_unpacked_bytes = 128 << 20;
inline constexpr std::int64_t max_packing_ratio = 500;

class TextSource;

// Streams part `part` of `parts` of a plain or gzipped text file. The parts follow each other, and
// every line is in exactly one. A plain file is cut by bytes. Gzip cannot be entered in the middle,
// so a part unpacks and drops what precedes it, and a small file falls to part 0 alone.
//
// A byte-order mark is dropped, and every CR becomes LF, so that CRLF reads as a line followed by
// an empty one. Callers skip empty lines, and leave counting to where().
class LineReader {
 public:
  explicit LineReader(std::string path, int part = 0, int parts = 1);
  ~LineReader();

  // Some hundred KiB of whole lines, the last of which ends in '\n' too. Empty at the end.
  // Valid until the next call.
  std::string_view next_chunk();
  // The next line that is not empty, without its '\n'. Use this or next_chunk(), not both.
  bool next_line(std::string_view& line);

  // About how much of the part has been read: above 0 after the first chunk, and at most 1.
  double progress() const;
  // Whether the line from next_line() is surely ASCII, as its whole chunk is.
  bool is_ascii() const { return is_ascii_; }
  // Before the first chunk is taken, this is where the part's lines start.
  std::int64_t chunk_offset() const { return offset_; }
  // Of a place in the current chunk: its offset in the unpacked file, and "path:line".
  std::int64_t offset_of(const char* place) const { return offset_ + (place - buffer_.data()); }
  std::string where(const char* place) const;
  // Whether there is a blank line between the end of one line and the start of a later one.
  bool has_blank_line(std::int64_t end, std::int64_t start) const {
    return start - end > (has_carriage_returns_ ? 2 : 1);
  }

 private:
  bool read_more();
  void drop(std::size_t bytes);

  std::string path_;
  std::unique_ptr<TextSource> source_;
  std::vector<char> buffer_;
  std::int64_t offset_ = 0;  // of buffer_[0]
  std::size_t filled_ = 0;
  std::size_t handed_out_ = 0;
  std::string_view unread_lines_;
  bool has_carriage_returns_ = false;
  bool is_ascii_ = true;
};

// "path:line" for an offset in the unpacked file. It reads the file up to there, which spares
// every run without a fault from counting lines.
std::string locate(const std::string& path, std::int64_t offset);
std::int64_t line_number(const std::string& path, std::int64_t offset);

// 'text', shortened and with control characters escaped, for a message.
std::string in_quotes(std::string_view text);

}  // namespace dist::formats
