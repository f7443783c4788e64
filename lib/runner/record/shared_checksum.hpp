#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "base/buffer.hpp"
#include "base/files.hpp"
#include "base/partition.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::record {

// The checksum of a file is the sum, wrapping, of XXH3 over each piece seeded with its index.
inline constexpr std::int64_t piece_size = 256 << 10;

// Of bytes that arrive in order, in parts of any size.
class StreamChecksum {
 public:
  void add(ConstBytes bytes) {
    while (!bytes.empty()) {
      const std::size_t taken = std::min(bytes.size(), piece_size - piece_.size());
      piece_.insert(piece_.end(), bytes.begin(), bytes.begin() + taken);
      bytes = bytes.subspan(taken);
      if (piece_.size() < piece_size) continue;
      sum_ += checksum(piece_, pieces_++);
      piece_.clear();
    }
  }
  std::uint64_t value() const { return sum_ + (piece_.empty() ? 0 : checksum(piece_, pieces_)); }

 private:
  std::vector<std::byte> piece_;
  std::uint64_t pieces_ = 0;
  std::uint64_t sum_ = 0;
};

// This rank's part of the checksum of a file from byte `start` on. The parts add up to the whole.
// `pause` is called now and then in a large file, and may throw.
inline std::uint64_t checksum_share(const Comm& comm, const InputFile& file, std::int64_t start,
                                    const std::function<void()>& pause) {
  constexpr std::int64_t pieces_between_pauses = 256;
  const std::int64_t pieces = (file.size() - start + piece_size - 1) / piece_size;
  const Range mine = block_of(pieces, comm.rank(), comm.size());
  Buffer<std::byte> bytes;
  std::uint64_t sum = 0;
  for (std::int64_t piece = mine.begin; piece < mine.end; ++piece) {
    const std::int64_t offset = start + piece * piece_size;
    bytes.resize(std::min(piece_size, file.size() - offset));
    file.read_at(offset, bytes);
    sum += checksum(bytes, piece);
    if ((piece + 1) % pieces_between_pauses == 0) pause();
  }
  return sum;
}

}  // namespace dist::record
