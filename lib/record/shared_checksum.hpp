#pragma once

#include <algorithm>
#include <cstdint>

#include "comm/comm.hpp"
#include "core/buffer.hpp"
#include "core/files.hpp"
#include "core/partition.hpp"

namespace dist::record {

// This rank's part of the checksum of a file from byte `start` on. The parts add up, wrapping, to
// the sum of XXH3 over each 256 KiB piece seeded with its index, whatever the rank count.
inline std::uint64_t checksum_share(const Comm& comm, const InputFile& file,
                                    std::int64_t start = 0) {
  constexpr std::int64_t piece_size = 256 << 10;
  const std::int64_t pieces = (file.size() - start + piece_size - 1) / piece_size;
  const Range mine = block_of(pieces, comm.rank(), comm.size());
  Buffer<std::byte> bytes;
  std::uint64_t sum = 0;
  for (std::int64_t piece = mine.begin; piece < mine.end; ++piece) {
    const std::int64_t offset = start + piece * piece_size;
    bytes.resize(std::min(piece_size, file.size() - offset));
    file.read_at(offset, bytes);
    sum += checksum(bytes, piece);
  }
  return sum;
}

}  // namespace dist::record
