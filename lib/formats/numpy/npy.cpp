#include "formats/numpy/npy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/files.hpp"
#include "formats/text/lines.hpp"

namespace dist::formats {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::int64_t max_header_bytes = 64 << 10;

// The header is a Python literal: {'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), }
class Header {
 public:
  explicit Header(ByteSource& source) : source_(source) {
    const std::string lead = read(0, 12);
    if (!lead.starts_with(magic)) refuse();
    const int version = static_cast<unsigned char>(lead[6]);
    if (version < 1 || version > 3) {
      throw InputError(source.name(), fmt::format("is a .npy file of version {}", version),
                       "save it as version 1, 2 or 3");
    }
    const int length_bytes = version == 1 ? 2 : 4;
    std::int64_t length = 0;
    for (int i = length_bytes - 1; i >= 0; --i) {
      length = length << 8 | static_cast<unsigned char>(lead[8 + i]);
    }
    text_ = read(8 + length_bytes, length);
    end_ = 8 + length_bytes + length;
  }

  ArrayLayout layout() const {
    return {type(), shape(), value_of("'fortran_order'").starts_with("True"), end_};
  }

 private:
  [[noreturn]] void refuse() const {
    throw InputError(source_.name(), "is not a .npy file, or its header is damaged",
                     "write it with numpy.save");
  }

  std::string read(std::int64_t offset, std::int64_t count) const {
    if (count > max_header_bytes || offset + count > source_.size()) refuse();
    std::string bytes(count, '\0');
    source_.read_at(offset, std::as_writable_bytes(std::span(bytes)));
    return bytes;
  }

  // The header from the key's value on.
  std::string_view value_of(std::string_view key) const {
    const std::size_t place = text_.find(key);
    if (place == std::string::npos) refuse();
    const std::size_t start = text_.find_first_not_of(": ", place + key.size());
    if (start == std::string::npos) refuse();
    return std::string_view(text_).substr(start);
  }

  ElementType type() const {
    std::string_view dtype = value_of("'descr'");
    dtype = dtype.starts_with('\'') ? dtype.substr(1, dtype.find('\'', 1) - 1) : "structured";
    if (dtype.size() < 2) refuse();
    ElementType type{.kind = dtype[1], .bytes = 0, .big_endian = dtype[0] == '>'};
    if (type.kind == 'O') {
      throw InputError(source_.name(), "holds pickled Python objects, which are never loaded",
                       "save a plain array of numbers, or a sparse one with scipy.sparse.save_npz");
    }
    std::from_chars(dtype.begin() + 2, dtype.end(), type.bytes);
    const auto among = [&](std::string_view kinds) { return kinds.find(type.kind) != kinds.npos; };
    if (among("SU") && 0 < type.bytes && type.bytes <= 256) {
      type.bytes *= type.kind == 'U' ? 4 : 1;
      return type;
    }
    if (among("fiu") && (type.bytes == 4 || type.bytes == 8)) return type;
    if (among("iub") && (type.bytes == 1 || type.bytes == 2)) return type;
    throw InputError(source_.name(), fmt::format("the dtype {} is not supported", in_quotes(dtype)),
                     "convert the array with .astype(float) before you save it");
  }

  std::vector<std::int64_t> shape() const {
    std::string_view rest = value_of("'shape'");
    std::vector<std::int64_t> extents;
    while (true) {
      rest.remove_prefix(std::min(rest.find_first_not_of("(, L"), rest.size()));
      if (rest.starts_with(')')) return extents;
      const auto [stop, error] = std::from_chars(rest.begin(), rest.end(), extents.emplace_back());
      if (error != std::errc{}) refuse();
      rest.remove_prefix(stop - rest.data());
    }
  }

  ByteSource& source_;
  std::string text_;
  std::int64_t end_ = 0;
};

}  // namespace

StoredArray open_npy(const std::string& path) { return open_npy(open_bytes(path)); }

StoredArray open_npy(std::unique_ptr<ByteSource> source) {
  ArrayLayout layout = Header(*source).layout();
  return {std::move(source), std::move(layout)};
}

std::string npy_header(std::string_view dtype, const std::vector<std::int64_t>& shape) {
  std::string extents;
  for (const std::int64_t extent : shape) extents += fmt::format("{},", extent);
  std::string text =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}", dtype, extents);
  // The elements start on a multiple of 64 bytes.
  text.append(63 - (magic.size() + 4 + text.size()) % 64, ' ') += '\n';
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size() & 0xFF) +
         static_cast<char>(text.size() >> 8) + text;
}

void write_npy(const std::string& path, std::span<const double> values,
               const std::vector<std::int64_t>& shape) {
  write_atomically(path, [&](OutputFile& file) {
    file.write(npy_header("<f8", shape));
    file.write(std::as_bytes(values));
  });
}

}  // namespace dist::formats
