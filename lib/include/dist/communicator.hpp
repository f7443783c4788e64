#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <dist/error.hpp>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace dist {

template <class T>
concept Message = std::is_trivially_copyable_v<T>;

// A group of ranks: this thread alone, the threads of on_threads(), or the processes of
// communicator_of() in <dist/mpi.hpp>. Copies refer to the same group. Every rank must make the
// same collective calls in the same order, and one at a time.
class DIST_API Communicator {
 public:
  Communicator() = default;  // this thread alone

  int rank() const;
  int size() const;

  // The collectives work in place, on spans of the same length on every rank. An operator is
  // associative, and gets the lower ranks' value on its left. Every rank gets the same bits.

  template <Message T, std::size_t extent, class Op = std::plus<>>
  void allreduce(std::span<T, extent> data, Op op = {}) const {
    fold(Fold::all, std::as_writable_bytes(data), erased<T>(op), {});
  }
  // Rank r gets x[0] op ... op x[r].
  template <Message T, std::size_t extent, class Op = std::plus<>>
  void scan(std::span<T, extent> data, Op op = {}) const {
    fold(Fold::inclusive, std::as_writable_bytes(data), erased<T>(op), {});
  }
  // Rank r gets initial op x[0] op ... op x[r - 1].
  template <Message T, std::size_t extent, class Op = std::plus<>>
  void exscan(std::span<T, extent> data, std::type_identity_t<T> initial, Op op = {}) const {
    fold(Fold::exclusive, std::as_writable_bytes(data), erased<T>(op),
         std::as_bytes(std::span(&initial, 1)));
  }
  template <Message T, std::size_t extent>
  void broadcast(std::span<T, extent> data, int root = 0) const {
    broadcast_bytes(std::as_writable_bytes(data), root);
  }
  // The ranks' items end to end. These spans may differ in length.
  template <Message T, std::size_t extent>
  std::vector<std::remove_const_t<T>> allgather(std::span<T, extent> mine) const {
    std::vector<std::remove_const_t<T>> all;
    allgather_bytes(std::as_bytes(mine), [&](std::size_t bytes) {
      all.resize(bytes / sizeof(T));
      return std::as_writable_bytes(std::span(all));
    });
    return all;
  }
  void barrier() const;

  // What this rank's collectives have warned of since the last call, such as having no shared
  // memory. It concerns their speed, and never their results.
  std::vector<std::string> take_warnings() const;

 private:
  friend struct Internals;
  struct State;
  explicit Communicator(std::shared_ptr<State> state) : state_(std::move(state)) {}
  enum class Fold { all, inclusive, exclusive };
  struct Operator {
    void (*apply)(const void* op, const std::byte* left, const std::byte* right, std::byte* out,
                  std::size_t count);
    const void* op;
    std::size_t item_size;
    bool adds_reals;
  };

  template <class T, class Op>
  static Operator erased(const Op& op) {
    const auto apply = [](const void* self, const std::byte* left, const std::byte* right,
                          std::byte* out, std::size_t count) {
      std::array<std::byte, sizeof(T)> first, second;  // the buffers are not aligned for T
      for (std::size_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
        std::memcpy(first.data(), left + at, sizeof(T));
        std::memcpy(second.data(), right + at, sizeof(T));
        const T result =
            (*static_cast<const Op*>(self))(std::bit_cast<T>(first), std::bit_cast<T>(second));
        std::memcpy(out + at, &result, sizeof(T));
      }
    };
    constexpr bool adds = std::same_as<Op, std::plus<>> || std::same_as<Op, std::plus<T>>;
    return {apply, &op, sizeof(T), adds && (std::same_as<T, float> || std::same_as<T, double>)};
  }

  void fold(Fold kind, std::span<std::byte> data, const Operator& op,
            std::span<const std::byte> initial) const;
  void broadcast_bytes(std::span<std::byte> data, int root) const;
  void allgather_bytes(std::span<const std::byte> mine,
                       const std::function<std::span<std::byte>(std::size_t)>& allocate) const;

  std::shared_ptr<State> state_;
};

// Calls `body` on `ranks` threads, rank 0 on this one, and waits for them. If one throws, the
// others are released, and its exception is thrown here. The communicator ends with the call.
DIST_API void on_threads(int ranks, const std::function<void(const Communicator&)>& body);

}  // namespace dist
