#include "mdp/policy_factors.hpp"

namespace dist::mdp {
namespace {

// A triangular solve takes four rows at once. Where some read each other, each repeat of the step
// settles at least one more of them.
template <class Step>
void settle(std::uint8_t chained, const Step& step) {
  step();
  for (; chained != 0; chained &= chained - 1) step();
}

void set_bit(std::uint8_t& bits, int bit, bool on) {
  bits = (bits & ~(1U << bit)) | (static_cast<unsigned>(on) << bit);
}

}  // namespace

template <class Real>
PolicyFactors<Real>::PolicyFactors(const Model& model, Slots slots, std::span<const Index> order,
                                   double discount)
    : model_(model),
      slots_(slots),
      discount_(discount),
      position_(model.states()),
      policy_(model.states(), -1),
      lower_(model.states(), whole_quads(model.states())),
      upper_(model.states(), whole_quads(model.states())),
      remote_(model.states(), slots.count),
      lower_chained_(length() / 4, 0),
      upper_chained_(length() / 4, 0),
      diagonal_(length(), 1),
      upper_sum_(length(), 0),
      inverse_pivot_(length(), 1),
      base_(length(), 0),
      work_(length(), 0) {
  for (Index at = 0; at < model.states(); ++at) position_[order[at]] = at;
}

template <class Real>
void PolicyFactors<Real>::replace_rows(std::span<const Index> states) {
  const auto own_states = static_cast<std::uint32_t>(model_.states());
  constexpr Index elsewhere = -1;
  const auto position_of = [&](Index slot) {
    const auto state = static_cast<std::uint32_t>(slot - slots_.first_own);
    return state < own_states ? position_[state] : elsewhere;
  };
  const auto prefetch = [&](std::size_t i) __attribute__((always_inline)) {
    constexpr std::size_t ahead = 12;
    if (i + 2 * ahead >= states.size()) return;
    __builtin_prefetch(model_.first_transition.data() + policy_[states[i + 2 * ahead]]);
    const Index first = model_.first_transition[policy_[states[i + ahead]]];
    __builtin_prefetch(model_.next_state.data() + first);
    __builtin_prefetch(model_.probability.data() + first);
  };

  for (std::size_t i = 0; i < states.size(); ++i) {
    prefetch(i);
    const Index row = policy_[states[i]], at = position_[states[i]];
    Index remote = 0, before = 0, after = 0;
    for (Index k = model_.first_transition[row]; k < model_.first_transition[row + 1]; ++k) {
      const Index column = position_of(model_.next_state[k]);
      remote += static_cast<Index>(column == elsewhere);
      before += static_cast<Index>(column < at);
      after += static_cast<Index>(column > at);
    }
    lower_.make_room(at, before - remote);
    upper_.make_room(at, after);
    remote_.make_room(at, remote);
  }
  for (QuadMatrix<Real>* part : {&lower_, &upper_, &remote_}) part->lay_out();

  for (std::size_t i = 0; i < states.size(); ++i) {
    prefetch(i);
    const Index row = policy_[states[i]], at = position_[states[i]];
    auto lower = lower_.write(at), upper = upper_.write(at), remote = remote_.write(at);
    double diagonal = 1, upper_sum = 0;
    bool lower_chained = false, upper_chained = false;
    for (Index k = model_.first_transition[row]; k < model_.first_transition[row + 1]; ++k) {
      const Index column = position_of(model_.next_state[k]);
      const double weight = discount_ * model_.probability[k];
      if (column == elsewhere) {
        remote.add(model_.next_state[k], weight);
      } else if (column < at) {
        lower.add(column, weight);
        lower_chained |= column / 4 == at / 4;
      } else if (column > at) {
        upper.add(column, weight);
        upper_chained |= column / 4 == at / 4;
        upper_sum += weight;
      } else {
        diagonal -= weight;
      }
    }
    lower.finish();
    upper.finish();
    remote.finish();
    diagonal_[at] = static_cast<Real>(diagonal);
    upper_sum_[at] = static_cast<Real>(upper_sum);
    set_bit(lower_chained_[at / 4], at % 4, lower_chained);
    set_bit(upper_chained_[at / 4], at % 4, upper_chained);
  }
}

template <class Real>
void PolicyFactors<Real>::factor(std::span<const Index> policy, double relaxation) {
  using Four = Quad<Real>;
  replace_rows(catch_up(policy_, policy));
  // A birth-and-death chain has no fill to drop, and its factors are then exact.
  const auto one_a_row = [states = model_.states()](const QuadMatrix<Real>& part) {
    return std::abs(part.padded_entries() - states) <= 64 + states / 100;
  };
  if (relaxation > 0 && one_a_row(lower_) && one_a_row(upper_)) relaxation = 1;

  const Four share = Four::all(static_cast<Real>(relaxation));
  const Four leak = Four::all(static_cast<Real>(1 - discount_));
  Real* returning = work_.data();  // upper_sum / pivot
  lower_.for_each_quad(returning, [&](std::int64_t at, const auto& product) {
    settle(lower_chained_[at / 4], [&] {
      const Four upper_sum = Four::load(&upper_sum_[at]);
      // In exact arithmetic the pivot is never below this floor.
      const Four pivot = max(Four::load(&diagonal_[at]) - share * product(), upper_sum + leak);
      const Four inverse = Four::all(1) / pivot;
      inverse.store(&inverse_pivot_[at]);
      (upper_sum * inverse).store(returning + at);
    });
  });
}

template <class Real>
void PolicyFactors<Real>::solve_lower(const Vector& b, Vector& x) const {
  using Four = Quad<Real>;
  lower_.for_each_quad(x.data(), [&](std::int64_t at, const auto& product) {
    settle(lower_chained_[at / 4], [&] {
      ((Four::load(&b[at]) + product()) * Four::load(&inverse_pivot_[at])).store(&x[at]);
    });
  });
}

template <class Real>
void PolicyFactors<Real>::multiply_lower(const Vector& x, Vector& b) const {
  using Four = Quad<Real>;
  lower_.for_each_quad(x.data(), [in = x.data(), out = b.data(), inverse = inverse_pivot_.data()](
                                     std::int64_t at, const auto& product) {
    (Four::load(in + at) / Four::load(inverse + at) - product()).store(out + at);
  });
}

// With A = (D - L) + (D - U) + (diagonal - 2 D) - R, the product is t + w, where
// w = base + D^-1 L w and base = v + (diagonal / D - 2) t - D^-1 R t.
template <class Real>
void PolicyFactors<Real>::solve_upper(const Vector& v, Vector& t) {
  using Four = Quad<Real>;
  upper_.template for_each_quad<false>(
      t.data(), [in = v.data(), out = t.data(), base = base_.data(), diagonal = diagonal_.data(),
                 inverses = inverse_pivot_.data(),
                 chained = upper_chained_.data()](std::int64_t at, const auto& product) {
        const Four given = Four::load(in + at), inverse = Four::load(inverses + at);
        Four solved{};
        settle(chained[at / 4], [&] {
          solved = given + inverse * product();
          solved.store(out + at);
        });
        (given + (Four::load(diagonal + at) * inverse - Four::all(2)) * solved).store(base + at);
      });
}

template <class Real>
void PolicyFactors<Real>::finish_product(const Vector& t, const Vector& remote, Vector& out) {
  using Four = Quad<Real>;
  Real* base = base_.data();
  const Real* inverses = inverse_pivot_.data();
  remote_.for_each_filled_quad(remote.data(), [=](std::int64_t at, const auto& product) {
    (Four::load(base + at) - Four::load(inverses + at) * product()).store(base + at);
  });
  lower_.for_each_quad(
      work_.data(), [=, upper_solved = t.data(), w = work_.data(), sum = out.data(),
                     chained = lower_chained_.data()](std::int64_t at, const auto& product) {
        const Four given = Four::load(base + at), inverse = Four::load(inverses + at);
        Four solved{};
        settle(chained[at / 4], [&] {
          solved = given + inverse * product();
          solved.store(w + at);
        });
        (Four::load(upper_solved + at) + solved).store(sum + at);
      });
}

template class PolicyFactors<float>;
template class PolicyFactors<double>;

}  // namespace dist::mdp
