#include "vi/iterate.hpp"

#include <Eigen/Core>

namespace dist::vi {
namespace {

using Values = Eigen::Map<Eigen::ArrayXd>;

template <class Expression>
mdp::Interval range_of(const Expression& numbers) {
  if (numbers.size() == 0) return {};
  return {numbers.minCoeff(), numbers.maxCoeff()};
}

struct Survey {
  mdp::Interval values;
  mdp::Interval moved;
  double sum = 0;
};

}  // namespace

Iterate::Iterate(Exchange& exchange, Criterion criterion, double discount)
    : exchange_(exchange),
      criterion_(criterion),
      discount_(discount),
      relative_rounding_(exchange.max(mdp::relative_rounding(exchange.model()))),
      bellman_(exchange.model(), exchange.slots(), discount),
      slots_(exchange.slots().count),
      last_read_(exchange.model().states(), 0.0) {
  std::ranges::fill(values(), 0.0);
}

std::vector<Index> Iterate::actions() const {
  std::vector<Index> actions(policy().size());
  std::ranges::transform(policy(), actions.begin(),
                         [&](Index row) { return exchange_.model().action[row]; });
  return actions;
}

Residual Iterate::back_up() {
  const Values now(values().data(), std::ssize(values()));
  Values before(last_read_.data(), now.size());
  Survey survey = exchange_.combine(
      Survey{range_of(now), range_of(now - before), now.sum()}, [](Survey a, Survey b) {
        return Survey{hull(a.values, b.values), hull(a.moved, b.moved), a.sum + b.sum};
      });
  before = now;
  if (criterion_ == Criterion::total) survey.moved.include(0);  // for the rows that stop
  exchange_.share(slots_);

  const double largest = survey.values.magnitude();
  const double drift =
      discount_ * survey.moved.width() + 4 * (last_rounding_ + relative_rounding_ * largest);
  using Outcome = mdp::Bellman::Outcome;
  const Outcome all =
      exchange_.combine(largest == 0 ? bellman_.back_up_zeros(surcharge_)
                                     : bellman_.back_up(slots_, drift, surcharge_),
                        [](Outcome a, Outcome b) {
                          return Outcome{hull(a.change, b.change), hull(a.backed_up, b.backed_up),
                                         a.switched_states + b.switched_states};
                        });

  last_rounding_ =
      relative_rounding_ * (std::max(largest, all.backed_up.magnitude()) + std::abs(surcharge_));
  Residual residual{all.change, all.backed_up, last_rounding_, survey.sum,
                    all.switched_states / exchange_.model().total_states};
  if (criterion_ == Criterion::total) residual.change.include(0);
  return residual;
}

void Iterate::back_up_locally() {
  bellman_.back_up(slots_, mdp::infinity, surcharge_);
  last_rounding_ = mdp::infinity;
}

void Iterate::advance(double step, double shift) {
  Values now(values().data(), std::ssize(values()));
  const Eigen::Map<const Eigen::ArrayXd> next(backed_up().data(), now.size());
  now = (1 - step) * now + step * next + shift;
}

mdp::Interval Iterate::measure(mdp::Interval mine) {
  if (criterion_ == Criterion::total) mine.include(0);
  return exchange_.hull(mine);
}

}  // namespace dist::vi
