#include "vi/exchange.hpp"

namespace dist::vi {

Exchange::Exchange(Comm& comm, mdp::Model model, ExchangeKind kind)
    : comm_(comm),
      model_(std::move(model)),
      kind_(kind),
      halo_(comm, model_, kind != ExchangeKind::halo) {
  for (int rank = 0; rank < comm.size(); ++rank) block_sizes_.push_back(halo_.block(rank).size());
}

template <class Real>
void Exchange::share(Scratch<Real>& values) {
  if (comm_.size() == 1) return;
  const Stopwatch watch;
  const auto all = std::span{values}.first(slots().count);
  const auto own = all.subspan(slots().first_own, model_.states());
  switch (kind_) {
    case ExchangeKind::halo: trade_with_neighbours(all); break;
    case ExchangeKind::gather_broadcast: gather_and_broadcast(all); break;
    case ExchangeKind::allgather: allgather(comm_, own, all, block_sizes_); break;
    case ExchangeKind::ring: allgather(comm_, own, all, block_sizes_, Allgather::ring); break;
  }
  ++exchanges_;
  seconds_ += watch.seconds();
}

template void Exchange::share(Scratch<float>&);
template void Exchange::share(Scratch<double>&);

void Exchange::share_only(std::span<const Index> states, Scratch<double>& values) {
  struct Update {
    double value;
    std::int64_t state_global;
  };
  std::vector<std::vector<Update>> parcels(comm_.size());
  for (const Halo::Link& link : halo_.sends()) {
    for (const Index state : states) {
      const Index slot = slots().first_own + state;
      if (link.holds(slot)) parcels[link.rank].push_back({values[slot], halo_.state_at(slot)});
    }
  }
  for (const Update& update : tell_readers(parcels)) {
    values[halo_.slot_of(static_cast<Index>(update.state_global))] = update.value;
  }
}

template <class Real>
void Exchange::trade_with_neighbours(std::span<Real> values) {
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
    requests.push_back(comm_.start_recv(parcel_of(link), link.rank));
  }
  for (const Halo::Link& link : halo_.sends()) {
    const std::span<Real> parcel = parcel_of(link);
    for (std::size_t i = 0; i < link.scattered.size(); ++i) parcel[i] = values[link.scattered[i]];
    requests.push_back(comm_.start_send(parcel, link.rank));
  }
  wait_all(requests);

  const Real* received = packed.data();
  for (const Halo::Link& link : halo_.receives()) {
    for (const Index slot : link.scattered) values[slot] = *received++;
  }
}

template <class Real>
void Exchange::gather_and_broadcast(std::span<Real> values) {
  const auto block = [&](int rank) {
    return values.subspan(halo_.block(rank).begin, halo_.block(rank).size());
  };
  if (comm_.rank() != 0) {
    comm_.start_send(block(comm_.rank()), 0).wait();
    comm_.start_recv(values, 0).wait();
    return;
  }
  std::vector<Request> requests;
  requests.reserve(comm_.size());
  for (int rank = 1; rank < comm_.size(); ++rank) {
    requests.push_back(comm_.start_recv(block(rank), rank));
  }
  wait_all(requests);
  requests.clear();
  for (int rank = 1; rank < comm_.size(); ++rank)
    requests.push_back(comm_.start_send(values, rank));
  wait_all(requests);
}

mdp::Interval Exchange::hull(mdp::Interval mine) {
  return combine(mine, [](mdp::Interval a, mdp::Interval b) { return mdp::hull(a, b); });
}

std::array<double, 2> Exchange::sum(double first, double second) {
  using Pair = std::array<double, 2>;
  return combine(Pair{first, second},
                 [](Pair a, Pair b) { return Pair{a[0] + b[0], a[1] + b[1]}; });
}

}  // namespace dist::vi
