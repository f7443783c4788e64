#include "formats/text/lines.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/partition.hpp"
#include "formats/text/unicode.hpp"

namespace dist::formats {
namespace {

constexpr std::int64_t block_bytes = 256 << 10;  // stays in the level 2 cache while it is parsed
constexpr std::int64_t not_yet_known = std::numeric_limits<std::int64_t>::max();
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// No cut falls inside a byte-order mark, which only part 0 looks for.
Range share_of(std::int64_t bytes, int part, int parts) {
  const std::int64_t lead = std::min(bytes, std::ssize(byte_order_mark));
  const Range rest = block_of(bytes - lead, part, parts);
  return {part == 0 ? 0 : lead + rest.begin, lead + rest.end};
}

}  // namespace

// The unpacked bytes of a file, from the start of one part to the end of the file.
class TextSource {
 public:
  TextSource(const std::string& path, int part, int parts)
      : file_(path), share_(share_of(file_.size(), part, parts)) {
    if (file_.size() < 2 || file_.read_at(0, 2) != "\x1f\x8b") {
      position_ = share_.begin;
      part_end_ = share_.end;
      return;
    }
    gzip_.reset(gzopen(path.c_str(), "rbe"));
    if (!gzip_) throw InputError(path, "cannot read: " + last_system_error(), "");
    if (part + 1 == parts) share_.end = not_yet_known;
    // Every part unpacks the same blocks, so neighbours agree on the block at which they meet.
    std::vector<char> dropped(block_bytes);
    while (packed_position_ < share_.begin) {
      if (read_block(dropped.data()) == 0) break;
    }
  }

  std::int64_t position() const { return position_; }
  std::int64_t part_end() const { return part_end_; }
  double progress() const {
    const std::int64_t done = (gzip_ ? packed_position_ : position_) - share_.begin;
    const std::int64_t whole = std::min(share_.end, file_.size()) - share_.begin;
    return std::min(1.0, static_cast<double>(done + 1) / static_cast<double>(whole + 1));
  }

  std::size_t read_block(char* block) {
    const std::int64_t count =
        gzip_ ? unpack(block) : std::min(block_bytes, file_.size() - position_);
    if (!gzip_) file_.read_at(position_, std::as_writable_bytes(std::span(block, count)));
    position_ += count;
    if (gzip_ && packed_position_ >= share_.end) part_end_ = std::min(part_end_, position_);
    return count;
  }

 private:
  std::int64_t unpack(char* block) {
    const int count = gzread(gzip_.get(), block, block_bytes);
    int status = Z_OK;
    gzerror(gzip_.get(), &status);
    if (status != Z_OK) {
      throw InputError(
          file_.path(),
          status == Z_BUF_ERROR ? "the gzip file is cut off" : "the gzip data is damaged",
          "copy or compress it again");
    }
    packed_position_ = gzoffset(gzip_.get());
    if (position_ > std::max(always_unpacked_bytes, max_packing_ratio * packed_position_)) {
      throw InputError(file_.path(),
                       fmt::format("unpacks to over {} times its size", max_packing_ratio),
                       "if that is right, unpack it first with gunzip");
    }
    return count;
  }

  InputFile file_;
  Range share_;  // of the file's bytes as they are stored
  std::unique_ptr<gzFile_s, decltype(&gzclose)> gzip_{nullptr, gzclose};
  std::int64_t packed_position_ = 0;
  std::int64_t position_ = 0;
  std::int64_t part_end_ = not_yet_known;
};

// A part holds the lines that start after its first byte, and no later than the next part's first.
LineReader::LineReader(std::string path, int part, int parts)
    : path_(std::move(path)),
      source_(std::make_unique<TextSource>(path_, part, parts)),
      offset_(source_->position()) {
  if (part == 0) {
    read_more();
    const std::string_view start(buffer_.data(), filled_);
    const bool has_zeros = start.find('\0') != std::string_view::npos;
    // The name of a table's first column may start with PAR1 too.
    if (start.starts_with("PAR1\x15") || (has_zeros && start.starts_with("PAR1"))) {
      throw InputError(
          path_, "is a Parquet file, which dist does not read",
          "save it as CSV, as with pandas.read_parquet(FILE).to_csv(NEW, index=False)");
    }
    if (has_zeros) {
      throw InputError(
          path_, "is not UTF-8 text: it holds zero bytes, as UTF-16, workbooks and archives do",
          "save it as plain text or \"CSV UTF-8\"; unpack a .bz2, .xz or .zip first");
    }
    if (start.starts_with(byte_order_mark)) std::fill_n(buffer_.data(), 3, '\n');
    return;
  }
  while (offset_ <= source_->part_end() && read_more()) {
    const std::size_t line_end = std::string_view(buffer_.data(), filled_).find('\n');
    drop(line_end == std::string_view::npos ? filled_ : line_end + 1);
    if (line_end != std::string_view::npos) break;
  }
}

LineReader::~LineReader() = default;

bool LineReader::read_more() {
  buffer_.resize(std::max<std::size_t>(buffer_.size(), filled_ + block_bytes));
  char* block = buffer_.data() + filled_;
  const std::size_t count = source_->read_block(block);
  if (std::memchr(block, '\r', count) != nullptr) {
    has_carriage_returns_ = true;
    std::transform(block, block + count, block, [](char c) { return c == '\r' ? '\n' : c; });
  }
  filled_ += count;
  return count > 0;
}

void LineReader::drop(std::size_t bytes) {
  std::copy(buffer_.begin() + bytes, buffer_.begin() + filled_, buffer_.begin());
  filled_ -= bytes;
  offset_ += bytes;
}

std::string_view LineReader::next_chunk() {
  drop(std::exchange(handed_out_, 0));
  if (offset_ > source_->part_end()) return {};

  for (std::size_t searched = 0; handed_out_ == 0;) {
    const std::size_t last =
        std::string_view(buffer_.data() + searched, filled_ - searched).rfind('\n');
    if (last != std::string_view::npos) {
      handed_out_ = searched + last + 1;
      break;
    }
    searched = filled_;
    if (filled_ > max_line_bytes) {
      throw InputError(where(buffer_.data()),
                       fmt::format("the line is longer than {} MiB", max_line_bytes >> 20),
                       "check that this is a text file with one record a line");
    }
    if (read_more()) continue;
    if (filled_ == 0) return {};
    buffer_[filled_++] = '\n';
  }

  const std::string_view lines(buffer_.data(), handed_out_);
  const auto last_start = static_cast<std::size_t>(source_->part_end() - offset_);
  if (last_start < lines.size()) handed_out_ = lines.find('\n', last_start) + 1;
  return lines.substr(0, handed_out_);
}

bool LineReader::next_line(std::string_view& line) {
  std::size_t start = 0;
  while ((start = unread_lines_.find_first_not_of('\n')) == std::string_view::npos) {
    unread_lines_ = next_chunk();
    if (unread_lines_.empty()) return false;
    is_ascii_ = formats::is_ascii(unread_lines_);
  }
  const std::size_t end = unread_lines_.find('\n', start);
  line = unread_lines_.substr(start, end - start);
  unread_lines_.remove_prefix(end + 1);
  return true;
}

double LineReader::progress() const { return source_->progress(); }

std::string LineReader::where(const char* place) const { return locate(path_, offset_of(place)); }

std::string locate(const std::string& path, std::int64_t offset) {
  return fmt::format("{}:{}", path, line_number(path, offset));
}

std::int64_t line_number(const std::string& path, std::int64_t offset) {
  TextSource source(path, 0, 1);
  std::vector<char> block(block_bytes);
  std::int64_t line = 1;
  char previous = '\0';
  while (offset > 0) {
    const auto count = std::min<std::int64_t>(offset, source.read_block(block.data()));
    if (count == 0) break;
    for (const char c : std::string_view(block.data(), count)) {
      line += c == '\r' || (c == '\n' && previous != '\r');
      previous = c;
    }
    offset -= count;
  }
  return line;
}

std::string in_quotes(std::string_view text) {
  std::size_t shown = std::min<std::size_t>(text.size(), 60);
  while (shown > 0 && shown < text.size() && (text[shown] & 0xC0) == 0x80) --shown;  // inside UTF-8
  std::string result = "'";
  for (const char c : text.substr(0, shown)) {
    const auto byte = static_cast<unsigned char>(c);
    result += byte < ' ' || byte == 0x7F ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return result + (shown < text.size() ? "...'" : "'");
}

}  // namespace dist::formats
