#include "runner/record/checkpoint.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstddef>

#include "parallel/collective/collective.hpp"
#include "parallel/collective/shared_output.hpp"
#include "runner/record/folder.hpp"
#include "runner/record/shared_checksum.hpp"

namespace dist::record {
namespace {

static_assert(std::endian::native == std::endian::little, "checkpoints are little-endian");

constexpr int checkpoint_format = 1;
constexpr std::array<char, 8> checkpoint_magic{'D', 'I', 'S', 'T', 'C', 'K', 'P', 'T'};

// The file is this, a header in JSON, and the arrays, each row after row.
struct Preamble {
  std::array<char, 8> magic = checkpoint_magic;
  std::int64_t format = checkpoint_format;
  std::uint64_t checksum = 0;  // of all that follows it
  std::int64_t file_bytes = 0;
  std::int64_t header_bytes = 0;
};
constexpr std::int64_t checked_from = offsetof(Preamble, file_bytes);
constexpr std::int64_t header_start = sizeof(Preamble);

std::size_t row_bytes(const CheckpointData::Slice& slice) {
  return slice.rows > 0 ? slice.bytes.size() / slice.rows : 0;
}

struct Layout {
  std::string header;
  std::int64_t array_bytes = 0;
};

Layout lay_out(Comm& comm, const CheckpointData& data) {
  Layout layout;
  Value arrays = Value::object();
  for (const CheckpointData::Slice& slice : data.slices) {
    const auto stride = allreduce(comm, static_cast<std::int64_t>(row_bytes(slice)), Sum{});
    arrays.set(slice.name, Value::object({{"offset", layout.array_bytes},
                                          {"rows", slice.rows},
                                          {"columns", stride / slice.item_size},
                                          {"item_size", slice.item_size}}));
    layout.array_bytes += slice.rows * stride;
  }
  layout.header = to_json(Value::object({{"scalars", data.scalars}, {"arrays", arrays}}));
  return layout;
}

[[noreturn]] void refuse(const InputFile& file, std::string_view cause) {
  throw InputError(file.path(), fmt::format("the checkpoint is damaged: {}", cause),
                   "restore it from a copy, or delete it to start the run again");
}

Preamble read_preamble(const InputFile& file) {
  Preamble preamble;
  if (file.size() < header_start) refuse(file, "it is cut off");
  file.read_at(0, std::as_writable_bytes(std::span{&preamble, 1}));
  if (preamble.magic != checkpoint_magic) refuse(file, "it does not start as one does");
  require_format(preamble.format, checkpoint_format, file.path());
  if (preamble.file_bytes != file.size()) {
    refuse(file, fmt::format("it has {} bytes of {}", file.size(), preamble.file_bytes));
  }
  return preamble;
}

}  // namespace

// The checksum is of the bytes that were meant to be written, not of those read back, so that a
// faulty file system cannot produce a checkpoint that passes.
void write_checkpoint(Comm& comm, const std::string& path, const CheckpointData& data) {
  const Layout layout = lay_out(comm, data);
  Preamble preamble;
  preamble.header_bytes = std::ssize(layout.header);
  preamble.file_bytes = header_start + preamble.header_bytes + layout.array_bytes;
  const ConstBytes front = std::as_bytes(std::span{&preamble, 1});

  StreamChecksum sum;
  SharedOutput::write(comm, path, [&](SharedOutput& output) {
    output.append_once(front.first(checked_from));
    output.observer = [&](ConstBytes bytes) { sum.add(bytes); };
    output.append_once(front.subspan(checked_from));
    output.append_once(layout.header);
    for (const CheckpointData::Slice& slice : data.slices) {
      for (std::int64_t row = 0; row < slice.rows; ++row)
        output.append(slice.bytes.subspan(row * row_bytes(slice), row_bytes(slice)));
    }
    preamble.checksum = sum.value();
    output.overwrite(0, front);
  });
}

Checkpoint Checkpoint::open(Comm& comm, const std::string& path,
                            const std::function<void()>& pause) {
  Checkpoint checkpoint = agree(comm, [&] { return Checkpoint(path); });
  const InputFile& file = checkpoint.file_;
  const Preamble preamble = agree(comm, [&] { return read_preamble(file); });
  const auto share = agree(comm, [&] { return checksum_share(comm, file, checked_from, pause); });
  const std::uint64_t checksum = allreduce(comm, share, Sum{});
  agree(comm, [&] {
    if (checksum != preamble.checksum) refuse(file, "its checksum is wrong");
    checkpoint.header_ = parse_json(file.read_at(header_start, preamble.header_bytes), path);
  });
  checkpoint.arrays_start_ = header_start + preamble.header_bytes;
  return checkpoint;
}

const Value& Checkpoint::array(std::string_view name) const {
  if (!has(name)) refuse(file_, fmt::format("it has no array \"{}\"", name));
  return header_["arrays"][name];
}

std::int64_t Checkpoint::checked_count(std::string_view name, Range range,
                                       std::int64_t item_size) const {
  if (array(name)["item_size"] != item_size || range.begin < 0 || range.end > columns(name)) {
    refuse(file_, fmt::format("its array \"{}\" does not fit this problem", name));
  }
  return rows(name) * range.size();
}

void Checkpoint::read_bytes(std::string_view name, Range range, Bytes bytes) const {
  const std::int64_t item_size = array(name)["item_size"].integer();
  const std::int64_t first = arrays_start_ + array(name)["offset"].integer();
  const std::int64_t stride = columns(name) * item_size;
  const std::int64_t width = range.size() * item_size;
  for (std::int64_t row = 0; row * width < std::ssize(bytes); ++row) {
    file_.read_at(first + row * stride + range.begin * item_size,
                  bytes.subspan(row * width, width));
  }
}

}  // namespace dist::record
