#pragma once

#include <array>
#include <functional>

#include "base/control.hpp"
#include "base/interval.hpp"
#include "base/stopwatch.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allgather.hpp"
#include "parallel/collective/allreduce.hpp"
#include "parallel/collective/broadcast.hpp"

namespace dist {

// The ranks that work on one problem: their reductions, the count of their traffic, and the points
// at which a long phase may stop. Every method that communicates is collective, and gives the same
// bits on every transport.
class Group {
 public:
  struct Traffic {
    std::int64_t exchanges = 0;
    double seconds = 0;
  };

  // About this many visits of a state lie between two polls.
  static constexpr std::int64_t usual_period = 1 << 20;

  explicit Group(Comm& comm, Poll poll = {}, std::int64_t period = usual_period)
      : comm_(comm), poll_(std::move(poll)), period_(period) {}
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group() = default;

  // This rank by itself, with the same poll.
  Group& alone();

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
  Interval hull(Interval mine);
  double max(double mine) { return hull({mine, mine}).high; }
  double min(double mine) { return hull({mine, mine}).low; }
  bool any(bool mine) { return max(mine ? 1 : 0) > 0; }
  std::array<double, 2> sum(double first, double second);
  double sum(double mine) { return sum(mine, 0)[0]; }

  void listen(Poll poll, std::int64_t period = usual_period);
  Demand poll_here() const { return poll_ ? poll_() : Demand::carry_on; }
  // Collective. The largest demand of any rank. Throws on all ranks if a guarded call has on any.
  Demand poll();
  // A rank cannot leave by itself, so an exception from `call` waits for the next poll().
  void guarded(const std::function<void()>& call);

  // Collective. Throws AgreedStop if a stop is due. `work` is about the states that a rank has
  // visited since the last call, and must be the same on every rank.
  void allow_stop(std::int64_t work) {
    const Demand demand = is_due(work, work_) ? poll() : Demand::carry_on;
    if (demand == Demand::checkpoint_and_stop) throw AgreedStop();
    if (demand == Demand::checkpoint && save_) save_();
  }
  // allow_stop() calls this on all ranks when a checkpoint is due.
  void on_checkpoint(std::function<void()> save) { save_ = std::move(save); }
  // The same for work of this rank alone. Beside other ranks, it belongs inside agree().
  void spend(std::int64_t work) {
    if (is_due(work, own_work_) && poll_here() == Demand::checkpoint_and_stop) throw AgreedStop();
  }
  // Collective. Returns step(), which is work of each rank by itself. If it throws on any rank, as
  // alone() may on a stop, all ranks leave together.
  template <class Step>
  auto separately(const Step& step) {
    return comm_.size() == 1 ? step() : agree(comm_, step);
  }

 private:
  bool is_due(std::int64_t work, std::int64_t& so_far) const {
    so_far += work;
    if (so_far < period_) return false;
    so_far = 0;
    return true;
  }

  Comm& comm_;
  Traffic traffic_;
  bool at_root_ = false;
  Poll poll_;
  std::function<void()> save_;
  std::int64_t period_;
  std::int64_t work_ = 0, own_work_ = 0;
  std::exception_ptr failure_;
  std::optional<Comm> solo_;
  std::unique_ptr<Group> alone_;
};

}  // namespace dist
