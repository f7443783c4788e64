#pragma once

#include <array>
#include <tuple>

#include "collective/allgather.hpp"
#include "collective/allreduce.hpp"
#include "collective/broadcast.hpp"
#include "core/stopwatch.hpp"
#include "mdp/interval.hpp"
#include "vi/halo.hpp"
#include "vi/types.hpp"

namespace dist::vi {

// A rank's block of a model, and the traffic of its iterations. All methods that communicate are
// collective, and give the same bits on every transport.
class Exchange {
 public:
  Exchange(Comm& comm, mdp::Model model, ExchangeKind kind);

  Comm& comm() { return comm_; }
  const mdp::Model& model() const { return model_; }  // its next states are slots
  const Halo& halo() const { return halo_; }
  mdp::Slots slots() const { return halo_.slots(); }

  // Fills the remote slots of `values`, for float or double.
  template <class Real>
  void share(Scratch<Real>& values);

  // The same for the values of a few of the block's states.
  void share_only(std::span<const Index> states, Scratch<double>& values);

  // Sends parcels[rank] to each rank that reads the block, and empties it. Returns what came.
  template <class T>
  std::vector<T> tell_readers(std::vector<std::vector<T>>& parcels);

  // Folds the ranks' figures in rank order. In the classic scheme rank 0 does so for all.
  template <class T, class Op>
  T combine(T mine, Op op) {
    if (comm_.size() == 1) return mine;
    const Stopwatch watch;
    if (kind_ == ExchangeKind::gather_broadcast) {
      std::vector<T> all(comm_.rank() == 0 ? comm_.size() : 0);
      gather(comm_, std::span{&mine, 1}, all);
      for (std::size_t rank = 1; rank < all.size(); ++rank) mine = op(mine, all[rank]);
      mine = broadcast(comm_, mine);
    } else {
      mine = allreduce(comm_, mine, op, Allreduce::rank_order);
    }
    seconds_ += watch.seconds();
    return mine;
  }
  mdp::Interval hull(mdp::Interval mine);
  double max(double mine) { return hull({mine, mine}).high; }
  double min(double mine) { return hull({mine, mine}).low; }
  std::array<double, 2> sum(double first, double second);
  double sum(double mine) { return sum(mine, 0)[0]; }

  std::int64_t exchanges() const { return exchanges_; }
  double seconds() const { return seconds_; }

 private:
  template <class Real>
  void trade_with_neighbours(std::span<Real> values);
  template <class Real>
  void gather_and_broadcast(std::span<Real> values);

  Comm& comm_;
  mdp::Model model_;
  ExchangeKind kind_;
  Halo halo_;
  std::vector<std::int64_t> block_sizes_;
  std::tuple<Scratch<float>, Scratch<double>> packed_;
  std::int64_t exchanges_ = 0;
  double seconds_ = 0;
};

template <class T>
std::vector<T> Exchange::tell_readers(std::vector<std::vector<T>>& parcels) {
  const Stopwatch watch;
  std::vector<std::size_t> counts;
  counts.reserve(halo_.sends().size());
  std::vector<Request> sends;
  for (const Halo::Link& link : halo_.sends()) {
    const std::size_t& count = counts.emplace_back(parcels[link.rank].size());
    sends.push_back(comm_.start_send(std::span{&count, 1}, link.rank));
    if (count > 0) sends.push_back(comm_.start_send(parcels[link.rank], link.rank));
  }
  std::vector<T> received;
  for (const Halo::Link& link : halo_.receives()) {
    const auto count = comm_.recv_value<std::size_t>(link.rank);
    received.resize(received.size() + count);
    if (count > 0) comm_.recv(std::span{received}.last(count), link.rank);
  }
  wait_all(sends);
  for (const Halo::Link& link : halo_.sends()) parcels[link.rank].clear();
  seconds_ += watch.seconds();
  return received;
}

}  // namespace dist::vi
