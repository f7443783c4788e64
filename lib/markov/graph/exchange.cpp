#include "markov/graph/exchange.hpp"

namespace dist::graph {

template <class Real>
void Exchange::share_slots(std::span<Real> values, const std::function<void()>& meanwhile) {
  Comm& comm = group_.comm();
  if (kind_ != ExchangeKind::halo) meanwhile();
  const Stopwatch watch;
  const auto all = values.first(halo_.slots().count);
  const auto own = all.subspan(halo_.slots().first_own, halo_.own().size());
  switch (kind_) {
    case ExchangeKind::halo: trade_with_neighbours(all, meanwhile); break;
    case ExchangeKind::gather_broadcast: gather_and_broadcast(all); break;
    case ExchangeKind::allgather: allgather(comm, own, all, halo_.block_sizes()); break;
    case ExchangeKind::ring: allgather(comm, own, all, halo_.block_sizes(), Allgather::ring); break;
  }
  ++group_.traffic().exchanges;
  group_.traffic().seconds += watch.seconds();
}

template void Exchange::share_slots(std::span<float>, const std::function<void()>&);
template void Exchange::share_slots(std::span<double>, const std::function<void()>&);

void Exchange::share_only(std::span<const Index> states, std::span<double> values) {
  struct Update {
    double value;
    std::int64_t state_global;
  };
  std::vector<std::vector<Update>> parcels(group_.comm().size());
  for (const Halo::Link& link : halo_.sends()) {
    for (const Index state : states) {
      const Index slot = halo_.slots().first_own + state;
      if (link.holds(slot)) parcels[link.rank].push_back({values[slot], halo_.state_at(slot)});
    }
  }
  for (const Update& update : tell_readers(parcels)) {
    values[halo_.slot_of(static_cast<Index>(update.state_global))] = update.value;
  }
}

template <class Real>
void Exchange::trade_with_neighbours(std::span<Real> values,
                                     const std::function<void()>& meanwhile) {
  Comm& comm = group_.comm();
  auto& packed = std::get<Scratch<Real>>(packed_);
  std::size_t scattered = 0;
  for (const Halo::Link& link : halo_.receives()) scattered += link.scattered.size();
  for (const Halo::Link& link : halo_.sends()) scattered += link.scattered.size();
  packed.resize(scattered);

  // Consecutive slots travel in place; the others through `packed`, receives first.
  std::size_t used = 0;
  const auto parcel_of = [&](const Halo::Link& link) {
    if (link.scattered.empty()) return values.subspan(link.first, link.count);
    used += link.count;
    return std::span{packed}.subspan(used - link.count, link.count);
  };
  std::vector<Request> requests;
  for (const Halo::Link& link : halo_.receives()) {
    requests.push_back(comm.start_recv(parcel_of(link), link.rank));
  }
  for (const Halo::Link& link : halo_.sends()) {
    const std::span<Real> parcel = parcel_of(link);
    for (std::size_t i = 0; i < link.scattered.size(); ++i) parcel[i] = values[link.scattered[i]];
    requests.push_back(comm.start_send(parcel, link.rank));
  }
  const Stopwatch working;
  meanwhile();
  group_.traffic().seconds -= working.seconds();
  wait_all(requests);

  const Real* received = packed.data();
  for (const Halo::Link& link : halo_.receives()) {
    for (const Index slot : link.scattered) values[slot] = *received++;
  }
}

template <class Real>
void Exchange::gather_and_broadcast(std::span<Real> values) {
  Comm& comm = group_.comm();
  const auto block = [&](int rank) {
    return values.subspan(halo_.block(rank).begin, halo_.block(rank).size());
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

}  // namespace dist::graph
