#include "markov/model/builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/units.hpp"

namespace dist::markov {

namespace {

// Most rows are this short and nearly sorted, and the general sort's overhead would dominate.
constexpr std::size_t short_row = 16;

// Entries move field by field: a load of both at once would wait for the two stores that made them.
template <class Entry>
void insertion_sort(std::span<Entry> row) {
  for (std::size_t i = 1; i < row.size(); ++i) {
    const Entry entry = {row[i].next, row[i].probability};
    std::size_t k = i;
    for (; k > 0 && entry.next < row[k - 1].next; --k)
      row[k] = {row[k - 1].next, row[k - 1].probability};
    row[k] = {entry.next, entry.probability};
  }
}

bool is_scalable(double sum) { return sum > 0 && std::isfinite(sum); }

}  // namespace

void check_index_limits(const std::string& source, const ModelSize& size, int blocks) {
  if (size.states > max_index) {
    throw InputError(source,
                     fmt::format("the model has {} states, and the limit is {}",
                                 format_count(size.states), format_count(max_index)),
                     "");
  }
  if (size.transitions / blocks > max_index) {
    throw InputError(source,
                     fmt::format("a rank would hold {} transitions, and the limit is {}",
                                 format_count(size.transitions / blocks), format_count(max_index)),
                     "use more ranks");
  }
}

ModelBuilder::ModelBuilder(Index total_states, Index first_state, const ModelSize& expected,
                           BuildOptions options)
    : model_{.total_states = total_states, .first_state = first_state},
      options_(std::move(options)) {
  const std::int64_t loops = std::count(options_.terminal.begin(), options_.terminal.end(), true);
  const std::int64_t rows = expected.rows + loops;
  const std::int64_t transitions =
      expected.transitions + (options_.uniform_rate > 0 ? rows : loops);
  check_index_limits("", {.transitions = transitions}, 1);
  model_.first_row.reserve(expected.states + 1);
  model_.first_transition.reserve(rows + 1);
  model_.action.reserve(rows);
  model_.payoff.reserve(rows);
  make_room(transitions);
}

// Resizing touches no page. The arrays keep their full capacity as their size, until finish().
void ModelBuilder::make_room(std::int64_t transitions) {
  const std::int64_t needed = model_.first_transition.back() + transitions;
  check_index_limits("", {.transitions = needed}, 1);
  const std::int64_t room =
      std::max(needed, std::min(2 * std::ssize(model_.next_state), max_index));
  model_.next_state.resize(room);
  model_.probability.resize(room);
}

// Nearly all rows are sorted and sound, and go straight to their place.
template <class Entries>
[[gnu::always_inline]] inline bool ModelBuilder::add_if_plain(Index action, double payoff,
                                                              std::int64_t count,
                                                              const Entries& entry_at) {
  const std::int64_t first = model_.first_transition.back();
  if (first + count > std::ssize(model_.next_state)) make_room(count);
  Index* next_state = model_.next_state.data() + first;
  double* probability = model_.probability.data() + first;
  Index last = -1;
  double sum = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Entry entry = entry_at(i);
    if (entry.next <= last || !(entry.probability >= least_weight)) return false;
    last = next_state[i] = entry.next;
    sum += probability[i] = entry.probability;
  }
  const bool is_near_1 = std::abs(sum - 1) <= row_sum_slack;
  if (last >= model_.total_states || !is_near_1 || options_.uniform_rate > 0) return false;
  if (sum != 1) {
    for (std::int64_t i = 0; i < count; ++i) probability[i] /= sum;
  }
  sharing_.end_row(model_, static_cast<Index>(count), action, payoff);
  return true;
}

void ModelBuilder::add_row(Index action, std::span<const Index> next_states,
                           std::span<const double> probabilities, double payoff) {
  const auto entry_at = [&](std::size_t i) { return Entry{next_states[i], probabilities[i]}; };
  if (!is_wanted(action, payoff) ||
      add_if_plain(action, payoff, std::ssize(next_states), entry_at)) {
    return;
  }
  for (std::size_t i = 0; i < next_states.size(); ++i) row_.push_back(entry_at(i));
  mend_and_add(action, payoff);
  row_.clear();
}

void ModelBuilder::end_row(Index action, double payoff) {
  const auto entry_at = [row = row_.data()](std::size_t i) { return row[i]; };
  if (is_wanted(action, payoff) && !add_if_plain(action, payoff, std::ssize(row_), entry_at)) {
    mend_and_add(action, payoff);
  }
  row_.clear();
}

[[gnu::always_inline]] inline bool ModelBuilder::is_wanted(Index action, double payoff) const {
  if (is_terminal()) return false;
  const bool is_in_order =
      model_.rows() == model_.first_row.back() || action > model_.action.back();
  if (std::isfinite(payoff) && is_in_order) return true;
  require_unavailable(action, payoff);
  return false;
}

void ModelBuilder::require_unavailable(Index action, double payoff) const {
  if (std::isfinite(payoff)) {
    refuse(action, "the row", "is repeated or out of order", "give each action of a state once");
  }
  const bool costs = options_.objective == Sense::minimize;
  if (costs ? payoff > 0 : payoff < 0) return;
  refuse(
      action, costs ? "the cost" : "the reward", fmt::format("is {}", payoff),
      fmt::format("use a finite number, or {} for an unavailable action", costs ? "inf" : "-inf"));
}

// A rate from a state to itself means nothing, so the diagonal of a generator matrix may be given.
void ModelBuilder::uniformize() {
  std::erase_if(row_, [&](const Entry& entry) { return entry.next == state(); });
  double leaving = 0;
  for (Entry& entry : row_) leaving += entry.probability /= options_.uniform_rate;
  row_.push_back({state(), 1 - leaving});
}

[[gnu::always_inline]] inline double ModelBuilder::checked_sum(Index action) const {
  double sum = 0;
  bool is_sound = true;
  for (const auto [next, probability] : row_) {
    is_sound &= 0 <= next && next < model_.total_states && probability >= 0;
    sum += probability;
  }
  // The margin admits a row, such as three of 0.33333, that is on the limit but for rounding.
  const bool is_near_1 = std::abs(sum - 1) <= row_sum_slack * (1 + 1e-6);
  if (is_sound && (is_near_1 || (options_.normalize && is_scalable(sum)))) return sum;
  refuse_entries(action);
}

void ModelBuilder::refuse_entries(Index action) const {
  double sum = 0;
  for (const auto [next, probability] : row_) {
    if (next < 0 || next >= model_.total_states) {
      refuse(action, "a transition",
             fmt::format("leads to state {}, and the last is {}", next, model_.total_states - 1),
             "number the states from 0");
    }
    if (!(probability >= 0)) {
      const bool rates = options_.uniform_rate > 0;
      refuse(action, rates ? "a rate" : "a probability",
             fmt::format("is {} (next state {})", probability * (rates ? options_.uniform_rate : 1),
                         next),
             rates ? "rates are finite numbers from 0" : "probabilities are numbers from 0 to 1");
    }
    sum += probability;
  }
  refuse(
      action, "probabilities", fmt::format("sum to {:.9g}, not 1", sum),
      fmt::format("{}{}",
                  sum < 1 ? "add the missing transitions" : "look for a repeated or mistyped entry",
                  is_scalable(sum) ? ", or rescale such rows with model.normalize = true" : ""));
}

void ModelBuilder::mend_and_add(Index action, double payoff) {
  if (options_.uniform_rate > 0) uniformize();
  if (row_.size() <= short_row) {
    insertion_sort(std::span{row_});
  } else if (!std::ranges::is_sorted(row_, {}, &Entry::next)) {
    std::ranges::sort(row_, {}, &Entry::next);
  }
  const double sum = checked_sum(action);
  const std::int64_t first = model_.first_transition.back();
  if (first + std::ssize(row_) > std::ssize(model_.next_state)) make_room(std::ssize(row_));
  Index* next_state = model_.next_state.data() + first;
  double* probability = model_.probability.data() + first;
  Index count = 0;
  for (const Entry *entry = row_.data(), *end = entry + row_.size(); entry < end;) {
    const Index next = entry->next;
    double merged = 0;
    for (; entry < end && entry->next == next; ++entry) merged += entry->probability;
    next_state[count] = next;
    probability[count] = std::max(merged / sum, least_weight);
    count += static_cast<Index>(merged > 0);
  }
  sharing_.end_row(model_, count, action, payoff);
}

void ModelBuilder::end_state() {
  if (is_terminal()) {
    row_.assign(1, {state(), 1});
    mend_and_add(no_action, 0);
    row_.clear();
  } else if (model_.rows() == model_.first_row.back()) {
    const FaultSite at =
        site(std::nullopt, "give it one, or list it in model.terminal if the process ends there");
    throw InputError(at.where, fmt::format("state {} has no action", at.state), at.remedy);
  }
  model_.end_state();
  constexpr Index states_between_pauses = 1 << 10;
  if (model_.states() % states_between_pauses == 0) options_.pause();
}

Model ModelBuilder::finish() && {
  model_.next_state.resize(model_.first_transition.back());
  model_.probability.resize(model_.first_transition.back());
  model_.is_validated = true;
  return std::move(model_);
}

void ModelBuilder::refuse(Index action, std::string_view subject, std::string_view fault,
                          std::string_view remedy) const {
  const FaultSite at = site(action, remedy);
  throw InputError(
      at.where, fmt::format("{} for state {}, action {} {}", subject, at.state, at.action, fault),
      at.remedy);
}

FaultSite ModelBuilder::site(std::optional<Index> action, std::string_view usual_remedy) const {
  FaultSite at = options_.locate(state(), action);
  if (at.state.empty()) at.state = std::to_string(state());
  if (at.action.empty() && action) at.action = std::to_string(*action);
  if (at.remedy.empty()) at.remedy = usual_remedy;
  return at;
}

}  // namespace dist::markov
