#pragma once

#include "parallel/comm/comm.hpp"

namespace dist::detail {

// Memory shared by the ranks of one node, used in steps: each rank fills its own buffer, publishes
// it, and works on those of the others. Buffers alternate, so a rank that has seen everyone publish
// step k knows that they are done with step k - 1, and may use that buffer again.
class Window {
 public:
  static constexpr std::size_t capacity = 128 << 10;
  static constexpr std::size_t line = 64;

  // Collective. Empty on every rank, after a warning, if any of them cannot have the memory.
  static std::optional<Window> open(Comm& node);

  // This rank's buffer for the coming step. Every rank must have been awaited in the last one.
  Bytes next() const { return buffer(rank_, step_ + 1); }
  // Copies `data` to the start of next(), and ends the step. `length` is that of the whole
  // operation, for the others to check.
  void publish(Comm& node, std::size_t length, ConstBytes data = {});
  // Waits for that rank's buffer of the step last published.
  Bytes await(Comm& node, int rank) const;
  // The `capacity` bytes of a buffer that share no cache line with its flag.
  static Bytes aligned(Bytes buffer) { return buffer.subspan(line - sizeof(Header), capacity); }

 private:
  // Shares a cache line with the first bytes of the buffer, so a short message is one transfer.
  struct Header {
    std::uint64_t step;
    std::uint64_t length;
  };
  static constexpr std::size_t page = 4096;
  static constexpr std::size_t stride = capacity + page;

  Window(std::shared_ptr<std::byte> memory, int rank) : memory_(std::move(memory)), rank_(rank) {}
  Bytes buffer(int rank, std::uint64_t step) const {
    return {reinterpret_cast<std::byte*>(header(rank, step) + 1), stride - sizeof(Header)};
  }
  Header* header(int rank, std::uint64_t step) const {
    return reinterpret_cast<Header*>(memory_.get() + (2 * rank + step % 2) * stride);
  }

  std::shared_ptr<std::byte> memory_;
  int rank_;
  std::uint64_t step_ = 0;
  std::size_t length_ = 0;
};

}  // namespace dist::detail
