#pragma once

#include <tuple>

#include "markov/graph/exchange_kind.hpp"
#include "markov/graph/group.hpp"
#include "markov/graph/halo.hpp"

namespace dist::graph {

// Moves values from the ranks that own them to the ranks that read them. Every method that
// communicates is collective.
class Exchange {
 public:
  // This rank owns the next `own` vertices, and reads the vertices in `read`.
  Exchange(Group& group, Index own, std::span<const Index> read,
           ExchangeKind kind = ExchangeKind::halo)
      : group_(group), kind_(kind), halo_(group.comm(), own, read, kind != ExchangeKind::halo) {}

  Group& group() const { return group_; }
  const Halo& halo() const { return halo_; }
  ExchangeKind kind() const { return kind_; }

  // Fills the remote slots of `values`, for float or double. `meanwhile` must not communicate,
  // write to `values`, or read their remote slots.
  template <class Values>
  void share(Values& values, const std::function<void()>& meanwhile = [] {}) {
    if (group_.comm().size() == 1) return meanwhile();
    share_slots(std::span{values.data(), values.size()}, meanwhile);
  }

  // The same for the values of a few of the block's states.
  void share_only(std::span<const Index> states, std::span<double> values);

  // Sends parcels[rank] to each rank that reads the block, and empties it. Returns what came.
  template <class T>
  std::vector<T> tell_readers(std::vector<std::vector<T>>& parcels);

 private:
  template <class Real>
  void share_slots(std::span<Real> values, const std::function<void()>& meanwhile);
  template <class Real>
  void trade_with_neighbours(std::span<Real> values, const std::function<void()>& meanwhile);
  template <class Real>
  void gather_and_broadcast(std::span<Real> values);

  Group& group_;
  ExchangeKind kind_;
  Halo halo_;
  std::tuple<Scratch<float>, Scratch<double>> packed_;
};

template <class T>
std::vector<T> Exchange::tell_readers(std::vector<std::vector<T>>& parcels) {
  Comm& comm = group_.comm();
  if (comm.size() == 1) return {};
  const Stopwatch watch;
  std::vector<std::size_t> counts;
  counts.reserve(halo_.sends().size());
  std::vector<Request> sends;
  for (const Halo::Link& link : halo_.sends()) {
    const std::size_t& count = counts.emplace_back(parcels[link.rank].size());
    sends.push_back(comm.start_send(std::span{&count, 1}, link.rank));
    if (count > 0) sends.push_back(comm.start_send(parcels[link.rank], link.rank));
  }
  std::vector<T> received;
  for (const Halo::Link& link : halo_.receives()) {
    const auto count = comm.recv_value<std::size_t>(link.rank);
    received.resize(received.size() + count);
    if (count > 0) comm.recv(std::span{received}.last(count), link.rank);
  }
  wait_all(sends);
  for (const Halo::Link& link : halo_.sends()) parcels[link.rank].clear();
  group_.traffic().seconds += watch.seconds();
  return received;
}

}  // namespace dist::graph
