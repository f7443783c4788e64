#include "formats/numpy/array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"

namespace dist::formats {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::int64_t piece_elements = 16 << 10;

class FileBytes : public ByteSource {
 public:
  explicit FileBytes(const std::string& path) : file_(path) {}
  const std::string& name() const override { return file_.path(); }
  std::int64_t size() const override { return file_.size(); }
  void read_at(std::int64_t offset, std::span<std::byte> bytes) override {
    file_.read_at(offset, bytes);
  }

 private:
  InputFile file_;
};

template <class Stored>
Stored load(const std::byte* place, bool big_endian) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, place, sizeof(Stored));
  if (big_endian) bits = __builtin_bswap64(bits) >> (64 - 8 * sizeof(Stored));
  Stored value;
  std::memcpy(&value, &bits, sizeof(Stored));
  return value;
}

template <class T, class Stored>
bool holds(Stored value) {
  if constexpr (std::is_floating_point_v<T>) {
    return true;
  } else if constexpr (std::is_floating_point_v<Stored>) {
    return value == std::trunc(value) &&
           std::abs(value) < -static_cast<Stored>(std::numeric_limits<T>::min());
  } else {
    return std::in_range<T>(value);
  }
}

template <class Stored, class T>
void convert(const std::byte* bytes, bool big_endian, std::span<T> values,
             const std::string& name) {
  for (T& value : values) {
    const auto stored = load<Stored>(bytes, big_endian);
    if (!holds<T>(stored)) {
      throw InputError(name, fmt::format("holds {} where an index or a count belongs", stored),
                       "check that this is the right file, and write it again");
    }
    value = static_cast<T>(stored);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
    bytes += sizeof(Stored);
  }
}

// Calls `use` with a zero of the C++ type that matches.
template <class Use>
void with_stored_type(ElementType type, const Use& use) {
  if (type.kind == 'f') return type.bytes == 4 ? use(float{}) : use(double{});
  const bool is_signed = type.kind == 'i';
  switch (type.bytes) {
    case 1: return is_signed ? use(std::int8_t{}) : use(std::uint8_t{});
    case 2: return is_signed ? use(std::int16_t{}) : use(std::uint16_t{});
    case 4: return is_signed ? use(std::int32_t{}) : use(std::uint32_t{});
    default: return is_signed ? use(std::int64_t{}) : use(std::uint64_t{});
  }
}

bool is_text(ElementType type) { return type.kind == 'S' || type.kind == 'U'; }

}  // namespace

std::unique_ptr<ByteSource> open_bytes(const std::string& path) {
  return std::make_unique<FileBytes>(path);
}

StoredArray::StoredArray(std::unique_ptr<ByteSource> source, ArrayLayout layout)
    : source_(std::move(source)), layout_(std::move(layout)) {
  bool absurd = false;
  for (const std::int64_t extent : shape()) {
    absurd = absurd || extent < 0 || __builtin_mul_overflow(size_, extent, &size_);
  }
  const std::int64_t room = std::max<std::int64_t>(source_->size() - layout_.offset, 0);
  if (absurd || size_ > room / layout_.type.bytes) {
    throw InputError(name(),
                     fmt::format("the file is cut off: its header claims an array of shape {}, and "
                                 "there is room for {} elements",
                                 shape_text(), room / layout_.type.bytes),
                     "copy or write it again");
  }
}

std::string StoredArray::shape_text() const {
  return fmt::format("({})", fmt::join(shape(), ", "));
}

template <class T>
void StoredArray::read(std::int64_t first, std::span<T> values) {
  const ElementType type = layout_.type;
  if (is_text(type)) throw InputError(name(), "holds text where numbers belong", "");
  if (first < 0 || first > size_ - std::ssize(values)) {
    throw InputError(name(), fmt::format("an array of shape {} is too short", shape_text()),
                     "check that the files belong together");
  }
  std::vector<std::byte> bytes;
  while (!values.empty()) {
    const std::int64_t count = std::min(piece_elements, std::ssize(values));
    bytes.resize(count * type.bytes);
    source_->read_at(layout_.offset + first * type.bytes, bytes);
    with_stored_type(type, [&]<class Stored>(Stored) {
      convert<Stored>(bytes.data(), type.big_endian, values.first(count), name());
    });
    values = values.subspan(count);
    first += count;
  }
}

template void StoredArray::read(std::int64_t, std::span<double>);
template void StoredArray::read(std::int64_t, std::span<std::int64_t>);
template void StoredArray::read(std::int64_t, std::span<std::int32_t>);

std::vector<double> StoredArray::read_rows(std::int64_t first, std::int64_t count) {
  if (size_ == 0 || count == 0) return {};
  const std::int64_t rows = shape().empty() ? 1 : shape()[0];
  const std::int64_t row_size = size_ / rows;
  std::vector<double> values(count * row_size);
  if (!fortran_order()) {
    read(first * row_size, std::span(values));
    return values;
  }
  // The first axis runs fastest, so each stored run holds one element of every row.
  std::vector<double> run(count);
  for (std::int64_t stored = 0; stored < row_size; ++stored) {
    std::int64_t place = 0;
    std::int64_t rest = stored;
    for (std::size_t axis = 1; axis < shape().size(); ++axis) {
      place = place * shape()[axis] + rest % shape()[axis];
      rest /= shape()[axis];
    }
    read(stored * rows + first, std::span(run));
    for (std::int64_t row = 0; row < count; ++row) values[row * row_size + place] = run[row];
  }
  return values;
}

std::vector<double> StoredArray::read_all() {
  return read_rows(0, shape().empty() ? 1 : shape()[0]);
}

std::string StoredArray::text() {
  if (!is_text(layout_.type) || size_ != 1) throw InputError(name(), "does not hold one word", "");
  std::string word(layout_.type.bytes, '\0');
  source_->read_at(layout_.offset, std::as_writable_bytes(std::span(word)));
  std::erase(word, '\0');
  return word;
}

}  // namespace dist::formats
