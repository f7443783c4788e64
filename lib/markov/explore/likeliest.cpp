#include "markov/explore/likeliest.hpp"

#include <cmath>

namespace dist::markov {

Index LikeliestPart::number_of(const Word* state) {
  const int count = words();
  table_.reserve_more(1);
  return table_.find_or_add(
      hash_of(state, count),
      [&](Index k) {
        return std::equal(state, state + count, &states_[std::size_t{1} * count * k]);
      },
      [&] {
        std::copy_n(state, count, states_.extend(count));
        surprise_.push_back(infinity);
        return static_cast<Index>(surprise_.size()) - 1;
      });
}

bool LikeliestPart::contains(const Word* state) {
  const Index number = number_of(state);
  return surprise_[number] < 0;
}

void LikeliestPart::offer(const Word* state, double surprise) {
  const Index number = number_of(state);
  if (surprise >= surprise_[number]) return;
  surprise_[number] = surprise;
  queue_.push({surprise, number});
}

Index LikeliestPart::expand_in_whole(const Word* state) {
  rows_.first_transition.resize(1);
  rows_.probability.resize(0);
  rows_.rewards.resize(payoff_kinds());
  for (Array<double>& rewards : rows_.rewards) rewards.resize(0);
  successors_.resize(0);
  Choices choices(words(), false, rows_, successors_);
  whole_.expand(state, choices);
  return is_one_policy_ ? std::min(rows_.rows(), 1) : rows_.rows();
}

bool LikeliestPart::grow_to(std::int64_t transitions) {
  if (!std::exchange(has_begun_, true)) {
    struct TooMany {};
    try {
      whole_.initial_states([&](const Word* state) {
        if (std::ssize(surprise_) > transitions) throw TooMany();
        offer(state, 0);
      });
    } catch (const TooMany&) {
      transitions_ = std::numeric_limits<std::int64_t>::max();  // so no state is ever inside
    }
  }
  while (!queue_.empty() && transitions_ < transitions) {
    const auto [surprise, state] = queue_.top();
    queue_.pop();
    if (std::exchange(surprise_[state], -1) < 0) continue;
    ++inside_;
    const Index count =
        rows_.first_transition[expand_in_whole(&states_[std::size_t{1} * words() * state])];
    for (Index k = 0; k < count; ++k)
      offer(&successors_[std::size_t{1} * words() * k],
            surprise - std::log(std::min(rows_.probability[k], 1.0)));
    transitions_ += std::max(count, 1);
  }
  return !queue_.empty();
}

void LikeliestPart::expand(const Word* state, Choices& choices) {
  if (!contains(state)) return;
  if (!is_one_policy_) return whole_.expand(state, choices);
  if (expand_in_whole(state) == 0) return;
  for (Index k = 0; k < rows_.first_transition[1]; ++k)
    std::copy_n(&successors_[std::size_t{1} * words() * k], words(),
                choices.add(rows_.probability[k]));
  std::vector<double> payoffs(rows_.rewards.size());
  std::ranges::transform(rows_.rewards, payoffs.begin(), [](auto& kind) { return kind[0]; });
  choices.end_choice(0, payoffs);
}

}  // namespace dist::markov
