#include "parallel/layout/group.hpp"

#include <utility>

#include "parallel/comm/threads.hpp"

namespace dist {

Interval Group::hull(Interval mine) {
  return combine(mine, [](Interval a, Interval b) { return dist::hull(a, b); });
}

std::array<double, 2> Group::sum(double first, double second) {
  using Two = std::array<double, 2>;
  return combine(Two{first, second}, [](Two a, Two b) { return Two{a[0] + b[0], a[1] + b[1]}; });
}

Group& Group::alone() {
  if (comm_.size() == 1) return *this;
  if (!alone_) {
    solo_.emplace(solo_comm()).share_profile_of(comm_);
    alone_ = std::make_unique<Group>(*solo_, [this] { return poll_here(); });
  }
  return *alone_;
}

void Group::listen(Poll poll, std::int64_t period) {
  poll_ = std::move(poll);
  period_ = period;
  work_ = own_work_ = 0;
}

void Group::guarded(const std::function<void()>& call) {
  if (comm_.size() == 1) return call();
  try {
    call();
  } catch (...) {
    if (!failure_) failure_ = std::current_exception();
  }
}

Demand Group::poll() {
  Demand mine = Demand::carry_on;
  guarded([&] { mine = poll_here(); });
  const double most = max(failure_ ? infinity : static_cast<int>(mine));
  if (most == infinity) {
    agree(comm_, [&] {
      if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    });
  }
  return static_cast<Demand>(most);
}

}  // namespace dist
