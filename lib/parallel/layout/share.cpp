// The four ways in which a layout fills all its ghosts.

#include "parallel/layout/layout.hpp"

#include "base/bounds.hpp"

namespace dist {

template <class T>
void Layout::share_slots(std::span<T> values, const std::function<void()>& meanwhile) {
  Comm& comm = group_.comm();
  if (kind_ != ExchangeKind::halo) meanwhile();
  const Stopwatch watch;
  const auto all = values.first(slots_.count);
  const auto own = all.subspan(slots_.first_own, own_.size());
  std::vector<std::int64_t> sizes;
  for (int rank = 0; kind_ != ExchangeKind::halo && rank < comm.size(); ++rank)
    sizes.push_back(blocks_.of(rank).size());
  switch (kind_) {
    case ExchangeKind::halo: trade_with_neighbours(all, meanwhile); break;
    case ExchangeKind::gather_broadcast: gather_and_broadcast(all); break;
    case ExchangeKind::allgather: allgather(comm, own, all, sizes); break;
    case ExchangeKind::ring: allgather(comm, own, all, sizes, Allgather::ring); break;
  }
  ++group_.traffic().exchanges;
  group_.traffic().seconds += watch.seconds();
}

template <class T>
void Layout::trade_with_neighbours(std::span<T> values, const std::function<void()>& meanwhile) {
  Comm& comm = group_.comm();
  std::size_t scattered = 0;
  for (const Link& link : receives_) scattered += link.scattered.size();
  for (const Link& link : sends_) scattered += link.scattered.size();
  packed_.resize(scattered * sizeof(T));
  const std::span packed(reinterpret_cast<T*>(packed_.data()), scattered);

  // Consecutive slots travel in place; the others through `packed`, receives first.
  std::size_t used = 0;
  const auto parcel_of = [&](const Link& link) {
    if (link.scattered.empty()) return values.subspan(link.first, link.count);
    used += link.count;
    return packed.subspan(used - link.count, link.count);
  };
  std::vector<Request> requests;
  requests.reserve(receives_.size() + sends_.size());
  for (const Link& link : receives_) {
    requests.push_back(comm.start_recv(parcel_of(link), link.rank));
  }
  for (const Link& link : sends_) {
    const std::span<T> parcel = parcel_of(link);
    for (std::size_t i = 0; i < link.scattered.size(); ++i) parcel[i] = values[link.scattered[i]];
    requests.push_back(comm.start_send(parcel, link.rank));
  }
  const Stopwatch working;
  meanwhile();
  group_.traffic().seconds -= working.seconds();
  wait_all(requests);

  const T* received = packed.data();
  for (const Link& link : receives_) {
    for (const Index slot : link.scattered) values[slot] = *received++;
  }
}

template <class T>
void Layout::gather_and_broadcast(std::span<T> values) {
  Comm& comm = group_.comm();
  const auto block = [&](int rank) {
    return values.subspan(blocks_.of(rank).begin, blocks_.of(rank).size());
  };
  if (comm.rank() != 0) {
    comm.start_send(block(comm.rank()), 0).wait();
    comm.start_recv(values, 0).wait();
    return;
  }
  std::vector<Request> requests;
  requests.reserve(comm.size());
  for (int rank = 1; rank < comm.size(); ++rank) {
    requests.push_back(comm.start_recv(block(rank), rank));
  }
  wait_all(requests);
  requests.clear();
  for (int rank = 1; rank < comm.size(); ++rank) requests.push_back(comm.start_send(values, rank));
  wait_all(requests);
}

template void Layout::share_slots(std::span<float>, const std::function<void()>&);
template void Layout::share_slots(std::span<double>, const std::function<void()>&);
template void Layout::share_slots(std::span<Index>, const std::function<void()>&);
template void Layout::share_slots(std::span<std::uint64_t>, const std::function<void()>&);
template void Layout::share_slots(std::span<Bounds>, const std::function<void()>&);
template void Layout::share_slots(std::span<std::array<Bounds, 2>>, const std::function<void()>&);
template void Layout::share_slots(std::span<std::uint8_t>, const std::function<void()>&);

}  // namespace dist
