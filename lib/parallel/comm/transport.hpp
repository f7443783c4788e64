#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "parallel/comm/core_table.hpp"

namespace dist {

using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

// Keeps kinds of messages apart. Make your own, from 1 to 32766: `constexpr Tag halo{1};`.
enum class Tag : int { any = -1, plain = 0, collective = 32767 };

inline constexpr int any_rank = -1;

// A message that is waiting to be received.
struct Envelope {
  int from = 0;
  Tag tag = Tag::plain;
  std::size_t bytes = 0;
};

// Where a rank runs. Ranks with the same `node` can share memory.
struct Place {
  std::string host;
  int node = 0;
};

// Moves bytes between the ranks of one group. Comm is its only user, and documents the contract.
class Transport {
 public:
  using Ticket = std::uintptr_t;
  // The size reported for a message that did not fit.
  static constexpr std::size_t too_long = std::numeric_limits<std::size_t>::max();

  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual const Place& place(int rank) const = 0;
  virtual bool in_one_process() const = 0;

  virtual Ticket start_send(ConstBytes data, int to, Tag tag) = 0;
  virtual Ticket start_recv(Bytes data, int from, Tag tag) = 0;
  // Gives the size of the message received, and spends the ticket.
  virtual std::size_t wait(Ticket& ticket) = 0;
  virtual void abandon(Ticket ticket) noexcept = 0;

  virtual Envelope probe(int from, Tag tag) = 0;

  // Waits for `from` to change shared memory so that `ready` holds; it then calls announce().
  virtual void await(const std::function<bool()>& ready, int from) = 0;
  virtual void announce() = 0;
  // Offers a table for this group, all of whose ranks are on one node.
  virtual void watch_cores(const CoreTable& /*cores*/) {}

  virtual std::unique_ptr<Transport> split(int color) = 0;
  virtual std::unique_ptr<Transport> duplicate() = 0;
  virtual void abort(const std::exception_ptr& error) = 0;
};

}  // namespace dist
