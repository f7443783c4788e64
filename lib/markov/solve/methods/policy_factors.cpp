#include "markov/solve/methods/policy_factors.hpp"

#include <array>

namespace dist::markov {
namespace {

// A triangular solve takes four rows at once. Where some read each other, each repeat of the step
// makes at least one more of them final.
template <class Step>
void repeat_while_chained(std::uint8_t chained, const Step& step) {
  step();
  for (; chained != 0; chained &= chained - 1) step();
}

constexpr std::array one_if{0.0, 1.0};

void set_bit(std::uint8_t& bits, int bit, bool on) {
  bits = (bits & ~(1U << bit)) | (static_cast<unsigned>(on) << bit);
}

}  // namespace

PolicyFactors::PolicyFactors(const Block& block, std::span<const Index> order, double discount)
    : block_(block),
      discount_(discount),
      position_(block.states()),
      policy_(block.states(), -1),
      lower_(block.states(), whole_quads(block.states())),
      upper_(block.states(), whole_quads(block.states())),
      remote_(block.states(), block.slots.count),
      lower_chained_(length() / 4, 0),
      upper_chained_(length() / 4, 0),
      diagonal_(length(), 1),
      upper_sum_(length(), 0),
      remote_sum_(length(), 0),
      returning_sum_(length(), 0),
      inverse_pivot_(length(), 1),
      base_(length(), 0),
      work_(length(), 0) {
  for (Index at = 0; at < block.states(); ++at) position_[order[at]] = at;
}

// Whether an entry is in the lower or the upper part is as good as random, so no branch asks it.
void PolicyFactors::replace_rows(std::span<const Index> states) {
  struct Entry {
    Index column;  // a position, or the complement of a remote slot
    float weight;
  };
  struct Row {
    Index at;
    Index entries;  // off the diagonal
  };
  const Block block = block_;  // a private copy stays in registers across the stores
  const Index *position = position_.data(), *policy = policy_.data();
  const auto own_states = static_cast<std::uint32_t>(block.states());
  Scratch<Row> rows(states.size());
  Scratch<Entry> entries(4 * states.size());
  std::size_t used = 0;

  for (std::size_t i = 0; i < states.size(); ++i) {
    if (constexpr std::size_t ahead = 12; i + 2 * ahead < states.size()) {
      __builtin_prefetch(block.first_transition.data() +
                         block.distribution_of(policy[states[i + 2 * ahead]]));
      const Index first = block.transitions_of(policy[states[i + ahead]]).first;
      __builtin_prefetch(block.next_slot.data() + first);
      __builtin_prefetch(block.probability.data() + first);
      __builtin_prefetch(block.probability.data() + first + 3);
    }
    const Indices transitions = block.transitions_of(policy[states[i]]);
    if (used + transitions.size() > entries.size()) entries.resize(2 * (used + transitions.size()));
    const Index at = position[states[i]];
    Entry* const own_entries = entries.data() + used;
    Index remote = 0, below = 0, above = 0;
    double staying = 0, upper_sum = 0, remote_sum = 0;
    for (const Index k : transitions) {
      const Index slot = block.next_slot[k];
      const auto state = static_cast<std::uint32_t>(slot - block.slots.first_own);
      const Index column = state < own_states ? position[state] : ~slot;
      const double weight = discount_ * block.probability[k];
      own_entries[below + above] = {column, static_cast<float>(weight)};
      remote += static_cast<Index>(column < 0);
      below += static_cast<Index>(column < at);
      above += static_cast<Index>(column > at);
      staying += weight * one_if[column == at];
      remote_sum += weight * one_if[column < 0];
      upper_sum += weight * one_if[column > at];
    }
    rows[i] = {at, below + above};
    used += below + above;
    diagonal_[at] = static_cast<float>(1 - staying);
    upper_sum_[at] = static_cast<float>(upper_sum);
    remote_sum_[at] = static_cast<float>(remote_sum);
    lower_.make_room(at, below - remote);
    upper_.make_room(at, above);
    if (remote > 0) remote_.make_room(at, remote);
  }
  for (QuadMatrix<>* part : {&lower_, &upper_, &remote_}) part->lay_out();

  const bool has_remote = remote_.padded_entries() > 0;
  const Entry* entry = entries.data();
  for (const auto [at, count] : rows) {
    std::array writers{lower_.clear(at), upper_.clear(at)};
    auto remote = has_remote ? remote_.clear(at) : QuadMatrix<>::RowWriter();
    unsigned chained = 0;  // a bit for each of the two parts
    for (const Entry* end = entry + count; entry < end; ++entry) {
      if (entry->column < 0) {
        remote.add(~entry->column, entry->weight);
        continue;
      }
      const int part = static_cast<int>(entry->column > at);
      writers[part].add(entry->column, entry->weight);
      chained |= static_cast<unsigned>((entry->column ^ at) < 4) << part;
    }
    set_bit(lower_chained_[at / 4], at % 4, (chained & 1) != 0);
    set_bit(upper_chained_[at / 4], at % 4, (chained & 2) != 0);
  }
}

// A step over a seam is undone as far as the state beyond steps back. Where the chain drifts over
// it, counting all of it would make the block nearly singular.
void PolicyFactors::find_returning_shares() {
  Vector back(block_.slots.count + std::size_t{1}, 0);
  for (const Index state : block_.layout->boundary())
    back[block_.slot_of(state)] = remote_sum_[position_[state]];
  block_.layout->share(back);
  std::ranges::fill(returning_sum_, 0);
  remote_.for_each_filled_quad(back.data(), [&](std::int64_t at, const auto& product) {
    store_quad(&work_[at], product());
    for (std::int64_t row = at; row < at + 4; ++row) {
      const float leaving = remote_sum_[row];
      returning_sum_[row] = leaving > 0 ? std::min(leaving, work_[row] / leaving) : 0;
    }
  });
}

void PolicyFactors::factor(std::span<const Index> policy, double relaxation) {
  replace_rows(update_policy(policy_, policy));
  if (relaxation > 0 && block_.layout != nullptr && block_.comm().size() > 1)
    find_returning_shares();
  const Quad remote_share = quad_of(static_cast<float>(relaxation));
  // A birth-and-death chain has no fill to drop, and its factors are then exact.
  const auto one_a_row = [states = block_.states()](const QuadMatrix<>& part) {
    return std::abs(part.padded_entries() - states) <= 64 + states / 100;
  };
  if (relaxation > 0 && one_a_row(lower_) && one_a_row(upper_)) relaxation = 1;

  const Quad share = quad_of(static_cast<float>(relaxation));
  const Quad leak = quad_of(static_cast<float>(1 - discount_));
  float* returning = work_.data();  // upper_sum / pivot
  lower_.for_each_quad(returning, [&](std::int64_t at, const auto& product) {
    repeat_while_chained(lower_chained_[at / 4], [&] {
      const Quad upper_sum = load_quad(&upper_sum_[at]);
      const Quad kept = load_quad(&diagonal_[at]) - remote_share * load_quad(&returning_sum_[at]);
      // In exact arithmetic the pivot is never below this floor.
      const Quad pivot = max(kept - share * product(), upper_sum + leak);
      const Quad inverse = quad_of(1) / pivot;
      store_quad(&inverse_pivot_[at], inverse);
      store_quad(returning + at, upper_sum * inverse);
    });
  });
}

void PolicyFactors::solve_lower(const Vector& b, Vector& x) const {
  lower_.for_each_quad(x.data(), [&](std::int64_t at, const auto& product) {
    repeat_while_chained(lower_chained_[at / 4], [&] {
      store_quad(&x[at], (load_quad(&b[at]) + product()) * load_quad(&inverse_pivot_[at]));
    });
  });
}

void PolicyFactors::multiply_lower(const Vector& x, Vector& b) const {
  lower_.for_each_quad(x.data(), [in = x.data(), out = b.data(), inverse = inverse_pivot_.data()](
                                     std::int64_t at, const auto& product) {
    store_quad(out + at, load_quad(in + at) / load_quad(inverse + at) - product());
  });
}

// With A = (D - L) + (D - U) + (diagonal - 2 D) - R, the product is t + w, where
// w = base + D^-1 L w and base = v + (diagonal / D - 2) t - D^-1 R t.
void PolicyFactors::solve_upper(const Vector& v, Vector& t) {
  upper_.for_each_quad<false>(
      t.data(), [in = v.data(), out = t.data(), base = base_.data(), diagonal = diagonal_.data(),
                 inverses = inverse_pivot_.data(),
                 chained = upper_chained_.data()](std::int64_t at, const auto& product) {
        const Quad given = load_quad(in + at), inverse = load_quad(inverses + at);
        Quad solved{};
        repeat_while_chained(chained[at / 4], [&] {
          solved = given + inverse * product();
          store_quad(out + at, solved);
        });
        store_quad(base + at, given + (load_quad(diagonal + at) * inverse - quad_of(2)) * solved);
      });
}

void PolicyFactors::finish_product(const Vector& t, const Vector& remote, Vector& out) {
  float* base = base_.data();
  const float* inverses = inverse_pivot_.data();
  remote_.for_each_filled_quad(remote.data(), [=](std::int64_t at, const auto& product) {
    store_quad(base + at, load_quad(base + at) - load_quad(inverses + at) * product());
  });
  lower_.for_each_quad(
      work_.data(), [=, upper_solved = t.data(), w = work_.data(), sum = out.data(),
                     chained = lower_chained_.data()](std::int64_t at, const auto& product) {
        const Quad given = load_quad(base + at), inverse = load_quad(inverses + at);
        Quad solved{};
        repeat_while_chained(chained[at / 4], [&] {
          solved = given + inverse * product();
          store_quad(w + at, solved);
        });
        store_quad(sum + at, load_quad(upper_solved + at) + solved);
      });
}

}  // namespace dist::markov
