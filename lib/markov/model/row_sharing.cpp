#include "markov/model/row_sharing.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/random.hpp"

namespace dist::markov {
namespace {

inline std::uint64_t hash_of(const Model& model, Indices transitions) {
  std::uint64_t hash = 0;
  for (const Index k : transitions) {
    hash += scramble(scramble(model.next_state[k]) +
                     std::bit_cast<std::uint64_t>(model.probability[k]));
  }
  return hash;
}

// Sharing begins where it would shrink the transitions by the first factor, and ends for good below
// the second. A smaller gain is not worth the hashing, since a backup skips most rows anyway.
constexpr std::int64_t gain_to_begin = 7, gain_to_go_on = 5;

// Beyond this many rows, the sample would leave the cache, so a thinner one takes its place.
constexpr std::size_t largest_sample = 4096;

void move_transitions(Model& model, Indices from, Index to) {
  if (from.first == to || from.size() == 0) return;
  std::memmove(&model.next_state[to], &model.next_state[from.first], from.size() * sizeof(Index));
  std::memmove(&model.probability[to], &model.probability[from.first],
               from.size() * sizeof(double));
}

}  // namespace

void RowSharing::add_shared(Model& model, Indices row) {
  model.distribution.push_back(find_or_add(model, row));
  if (model.rows() >= least_rows_ && !pays(model)) end_sharing(model);
}

void RowSharing::sample(Model& model, Indices row) {
  if (distribution_by_hash_.try_emplace(hash_of(model, row), 0).second) {
    enough_transitions_ += gain_to_begin * sample_period_ * row.size();
  }
  if (distribution_by_hash_.size() > largest_sample) {
    distribution_by_hash_.clear();
    sample_period_ *= 4;
    enough_transitions_ = nominal_transitions_;
    least_rows_ = static_cast<Index>(std::min(2 * std::int64_t{model.rows()}, max_index - 1));
  }
}

void RowSharing::begin_sharing(Model& model) {
  distribution_by_hash_.clear();
  least_rows_ = static_cast<Index>(std::min(2 * std::int64_t{model.rows()}, max_index - 1));
  const std::vector<Index> first(model.first_transition.begin(), model.first_transition.end());
  model.first_transition.resize(1);
  model.distribution.reserve(model.payoff.capacity());
  for (std::size_t row = 0; row + 1 < first.size(); ++row) {
    model.distribution.push_back(find_or_add(model, {first[row], first[row + 1]}));
  }
}

// `transitions` lie after those of the distributions so far.
Index RowSharing::find_or_add(Model& model, Indices transitions) {
  const auto count = static_cast<Index>(model.first_transition.size()) - 1;
  const auto [entry, is_new] =
      distribution_by_hash_.try_emplace(hash_of(model, transitions), count);
  if (!is_new) {
    const Index begin = model.first_transition[entry->second];
    const Index end = model.first_transition[entry->second + 1];
    const auto is_same = [&](const auto& items) {
      return std::equal(items.begin() + begin, items.begin() + end,
                        items.begin() + transitions.first, items.begin() + transitions.last);
    };
    if (is_same(model.next_state) && is_same(model.probability)) return entry->second;
  }
  move_transitions(model, transitions, model.first_transition.back());
  model.first_transition.push_back(model.first_transition.back() + transitions.size());
  return count;
}

bool RowSharing::pays(const Model& model) const {
  return nominal_transitions_ >= gain_to_go_on * model.first_transition.back() ||
         nominal_transitions_ > max_index;
}

void RowSharing::end_sharing(Model& model) {
  least_rows_ = max_index;
  distribution_by_hash_ = {};
  // From the last row on, a row's place is never before the transitions that earlier rows need.
  if (std::ssize(model.next_state) < nominal_transitions_) {
    model.next_state.resize(nominal_transitions_);
    model.probability.resize(nominal_transitions_);
  }
  Array<Index> first;
  first.reserve(model.payoff.capacity() + 1);
  first.resize(model.rows() + std::size_t{1});
  first.back() = static_cast<Index>(nominal_transitions_);
  for (Index row = model.rows() - 1; row >= 0; --row) {
    first[row] = first[row + 1] - model.transitions_of(row).size();
    move_transitions(model, model.transitions_of(row), first[row]);
  }
  model.first_transition = std::move(first);
  model.distribution = Array<Index>();
}

}  // namespace dist::markov
