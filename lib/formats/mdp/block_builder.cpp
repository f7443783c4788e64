#include "formats/mdp/block_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "collective/agree.hpp"
#include "collective/allreduce.hpp"
#include "formats/text/lines.hpp"

namespace dist::formats {

using mdp::Index;

std::vector<bool> find_terminal(Comm& comm, const ModelRequest& request, const Names& states,
                                Range block) {
  std::vector<bool> terminal(block.size());
  if (request.terminal.empty()) return terminal;

  LabelSet wanted;
  for (const std::string& label : request.terminal) wanted.add(states.spelling(label));
  std::vector<std::int32_t> found(wanted.list().size());
  for (Index state = 0; state < block.size(); ++state) {
    if (const std::optional<Index> match = wanted.find(states[block.begin + state])) {
      terminal[state] = true;
      found[*match] = 1;
    }
  }
  allreduce(comm, std::span(found), Max{});
  if (const auto missing = std::ranges::find(found, 0); missing != found.end()) {
    const std::string label = in_quotes(wanted.list()[missing - found.begin()]);
    throw AgreedError(InputError(
        request.path, fmt::format("model.terminal names {}, which is not a state", label),
        "check its spelling; repeat --terminal for each state"));
  }
  return terminal;
}

BlockBuilder::BlockBuilder(NamedModel& model, const mdp::ModelSize& size,
                           std::vector<bool> terminal, bool normalize, Locator locate)
    : model_(model),
      block_(model.block),
      terminal_(std::move(terminal)),
      normalize_(normalize),
      locate_(std::move(locate)),
      spare_(std::count(terminal_.begin(), terminal_.end(), true)) {
  check_index_limits("", {.transitions = size.transitions + spare_}, 1);
  block_.first_row.reserve(size.states + 1);
  block_.first_transition.reserve(size.rows + spare_ + 1);
  block_.action.reserve(size.rows + spare_);
  block_.payoff.reserve(size.rows + spare_);
  block_.next_state.resize(size.transitions + spare_);
  block_.probability.resize(size.transitions + spare_);
}

void BlockBuilder::add_row(Index action, Range entries, double payoff) {
  if (terminal_[block_.states()]) return;
  const std::span<Index> next = next_states().subspan(entries.begin, entries.size());
  const std::span<double> chances = probabilities().subspan(entries.begin, entries.size());
  if (!std::ranges::is_sorted(next)) sort(next, chances);
  const double sum = checked_sum(action, next, chances);
  if (!std::isfinite(payoff)) {
    const bool costs = model_.objective == mdp::Objective::minimize;
    refuse(action, costs ? "the cost" : "the reward", fmt::format("is {}", payoff),
           fmt::format("use a finite number, or {} for an unavailable action",
                       costs ? "inf" : "-inf"));
  }

  for (std::size_t i = 0; i < next.size();) {
    const Index target = next[i];
    double chance = 0;
    for (; i < next.size() && next[i] == target; ++i) chance += chances[i];
    if (chance / sum > 0) keep(target, chance / sum);
  }
  end_row(action, payoff);
}

void BlockBuilder::sort(std::span<Index> next, std::span<double> chances) {
  sorted_.clear();
  for (std::size_t i = 0; i < next.size(); ++i) sorted_.emplace_back(next[i], chances[i]);
  std::ranges::sort(sorted_, {}, &std::pair<Index, double>::first);
  for (std::size_t i = 0; i < next.size(); ++i) std::tie(next[i], chances[i]) = sorted_[i];
}

double BlockBuilder::checked_sum(Index action, std::span<const Index> next,
                                 std::span<const double> chances) const {
  double sum = 0;
  for (std::size_t i = 0; i < next.size(); ++i) {
    if (next[i] < 0 || next[i] >= block_.total_states) {
      refuse(action, "a transition",
             fmt::format("leads to state {}, and the last is {}", next[i], block_.total_states - 1),
             "number states from 0, and write the file again");
    }
    if (!(chances[i] >= 0)) {
      refuse(action, "a probability", fmt::format("is {} (next state {})", chances[i], next[i]),
             "probabilities are numbers from 0 to 1");
    }
    sum += chances[i];
  }
  const bool scalable = sum > 0 && std::isfinite(sum);
  // The margin admits a row, such as three of 0.33333, that is on the limit but for rounding.
  if (std::abs(sum - 1) <= row_sum_slack * (1 + 1e-6) || (normalize_ && scalable)) return sum;
  refuse(
      action, "probabilities", fmt::format("sum to {:.9g}, not 1", sum),
      fmt::format("{}{}",
                  sum < 1 ? "add the missing transitions" : "look for a repeated or mistyped entry",
                  scalable ? ", or rescale such rows with model.normalize = true" : ""));
}

void BlockBuilder::keep(Index next, double chance) {
  block_.next_state[kept_] = next;
  block_.probability[kept_++] = chance;
}

void BlockBuilder::end_row(Index action, double payoff) {
  block_.action.push_back(action);
  block_.payoff.push_back(payoff);
  block_.first_transition.push_back(kept_);
}

void BlockBuilder::end_state() {
  if (terminal_[block_.states()]) {
    keep(state(), 1);
    end_row(mdp::no_action, 0);
  } else if (block_.rows() == block_.first_row.back()) {
    refuse(std::nullopt, fmt::format("state {} has no action", model_.states.shown(state())),
           "give it one, or list it in model.terminal if the process ends there");
  }
  block_.end_state();
}

void BlockBuilder::finish() {
  block_.next_state.resize(kept_);
  block_.probability.resize(kept_);
}

void BlockBuilder::refuse(Index action, std::string_view subject, std::string_view fault,
                          std::string_view remedy) const {
  refuse(action,
         fmt::format("{} for state {}, action {} {}", subject, model_.states.shown(state()),
                     model_.actions.shown(action), fault),
         remedy);
}

void BlockBuilder::refuse(std::optional<Index> action, std::string_view cause,
                          std::string_view remedy) const {
  const Place place = locate_(state(), action);
  throw InputError(place.where, cause, place.remedy.empty() ? remedy : place.remedy);
}

}  // namespace dist::formats
