#include "markov/graph/group.hpp"

namespace dist::graph {

mdp::Interval Group::hull(mdp::Interval mine) {
  return combine(mine, [](mdp::Interval a, mdp::Interval b) { return mdp::hull(a, b); });
}

std::array<double, 2> Group::sum(double first, double second) {
  using Pair = std::array<double, 2>;
  return combine(Pair{first, second},
                 [](Pair a, Pair b) { return Pair{a[0] + b[0], a[1] + b[1]}; });
}

void Group::on_stop_check(std::function<bool()> should_stop, std::int64_t period) {
  should_stop_ = std::move(should_stop);
  period_ = period;
  work_ = 0;
}

void Group::allow_stop(std::int64_t work) {
  work_ += work;
  if (!should_stop_ || work_ < period_) return;
  work_ = 0;
  if (should_stop_()) throw Interrupted{};
}

}  // namespace dist::graph
