#pragma once

#include <array>
#include <functional>

#include "base/interval.hpp"
#include "base/stopwatch.hpp"
#include "parallel/collective/allgather.hpp"
#include "parallel/collective/allreduce.hpp"
#include "parallel/collective/broadcast.hpp"

namespace dist::graph {

// What Group::allow_stop() throws, on every rank at once.
struct Interrupted {};

// The ranks that share a graph: their reductions, the count of their traffic, and the points at
// which a long phase may stop. Every method that communicates is collective, and gives the same
// bits on every transport.
class Group {
 public:
  struct Traffic {
    std::int64_t exchanges = 0;
    double seconds = 0;
  };

  explicit Group(Comm& comm) : comm_(comm) {}

  Comm& comm() { return comm_; }
  Traffic& traffic() { return traffic_; }

  // The classic scheme, in which rank 0 folds the ranks' figures for all.
  void reduce_at_root(bool on) { at_root_ = on; }

  // Folds the ranks' figures in rank order.
  template <class T, class Op>
  T combine(T mine, Op op) {
    if (comm_.size() == 1) return mine;
    const Stopwatch watch;
    if (at_root_) {
      std::vector<T> all(comm_.rank() == 0 ? comm_.size() : 0);
      gather(comm_, std::span{&mine, 1}, all);
      for (std::size_t rank = 1; rank < all.size(); ++rank) mine = op(mine, all[rank]);
      mine = broadcast(comm_, mine);
    } else {
      mine = allreduce(comm_, mine, op, Allreduce::rank_order);
    }
    traffic_.seconds += watch.seconds();
    return mine;
  }
  mdp::Interval hull(mdp::Interval mine);
  double max(double mine) { return hull({mine, mine}).high; }
  double min(double mine) { return hull({mine, mine}).low; }
  bool any(bool mine) { return max(mine ? 1 : 0) > 0; }
  std::array<double, 2> sum(double first, double second);
  double sum(double mine) { return sum(mine, 0)[0]; }

  // `should_stop` is collective. It is asked whenever the work since the last time adds up to
  // `period`.
  void on_stop_check(std::function<bool()> should_stop, std::int64_t period);
  // Throws Interrupted if a stop is due. `work` is about the states that a rank has visited since
  // the last call, and must be the same on every rank.
  void allow_stop(std::int64_t work);

 private:
  Comm& comm_;
  Traffic traffic_;
  bool at_root_ = false;
  std::function<bool()> should_stop_;
  std::int64_t period_ = 0;
  std::int64_t work_ = 0;
};

}  // namespace dist::graph
