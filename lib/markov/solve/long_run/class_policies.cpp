#include "markov/solve/long_run/class_policies.hpp"

namespace dist::markov {

bool ClassPolicies::narrow(const ClassModel& model, double accuracy, std::int64_t budget,
                           Gain& gain) {
  const Block graph(model.rows);
  model_ = &model;
  budget_ = budget;
  anchor_ = 0;
  rewards_.clear();
  for (const Bounds reward : model.rewards) rewards_.push_back(reward.middle());
  policy_.assign(graph.first_row.begin(), graph.first_row.end() - 1);
  bias_.assign(graph.states(), 0);
  terms_.assign(graph.states(), 0);
  improve();
  const auto prove = [&] {
    narrow_by_bias(group_, graph, model, bias_, sign_ > 0, rounding_, gain);
    return question_.is_within(gain.bounds, accuracy);
  };
  if (optimise(false) && prove()) return true;
  if (!optimise(true)) return false;
  if (prove()) return true;

  // The rounding in a rare state can exceed the gain. With each reward moved by more than its row's
  // rounding, the bias proves one end, which moves only by the long-run mean of that.
  std::vector<double> slack(graph.rows());
  for (const Index state : graph.all_states()) {
    for (const Index row : graph.rows_of(state))
      slack[row] = 4 * worth_of(state, row).second + model.rewards[row].width();
  }
  for (const double direction : {1.0, -1.0}) {
    for (Index row = 0; row < graph.rows(); ++row)
      rewards_[row] = model.rewards[row].middle() + direction * slack[row];
    if (optimise(true) && prove()) return true;
  }
  return false;
}

bool ClassPolicies::optimise(bool seeks_anchor) {
  const Index most_policies = 64 + model_->rows.states();
  for (Index policy = 0; policy < most_policies; ++policy) {
    if ((seeks_anchor || !evaluate()) && !(find_anchor() && evaluate())) return false;
    if (!improve()) break;
  }
  return true;
}

bool ClassPolicies::charge(std::size_t work) {
  group_.spend(static_cast<std::int64_t>(work));
  budget_ -= static_cast<std::int64_t>(work);
  return budget_ > 0;
}

// Paths end at the anchor, if there is one, so its own sums are those of a return.
void ClassPolicies::set_up(Index anchor) {
  const Model& rows = model_->rows;
  system_.reset(rows.states());
  for (Index state = 0; state < rows.states(); ++state) {
    const Index row = policy_[state];
    system_[state].exit = 0;
    system_[state].known = Sums{rewards_[row], 1} * (1 / model_->speeds[row]);
    for (const Index k : rows.transitions_of(row)) {
      if (rows.next_state[k] == anchor) {
        system_[state].exit += rows.probability[k];
      } else {
        system_.add(state, rows.next_state[k], rows.probability[k]);
      }
    }
    system_.end_row(state);
  }
}

// Fails if some state cannot reach the anchor.
bool ClassPolicies::evaluate() {
  if (!charge(model_->rows.transitions())) return false;
  set_up(anchor_);
  if (!system_.solve([](const System::Row& row) { return row.moving > 0; },
                     [&](const System::Row& pivot, const System::Row& reader) {
                       return charge(pivot.entries.size() + reader.entries.size());
                     }))
    return false;
  const double gain = system_[anchor_].known.reward / system_[anchor_].known.time;
  for (Index state = 0; state < model_->rows.states(); ++state) {
    const Sums sums = state == anchor_ ? Sums{} : system_[state].known;
    bias_[state] = sums.reward - gain * sums.time;
    terms_[state] = std::abs(sums.reward) + std::abs(gain * sums.time);
    if (!std::isfinite(terms_[state])) return false;
  }
  return true;
}

// Takes the most visited state of the policy's best closed class, to which returns are short.
bool ClassPolicies::find_anchor() {
  struct Flow {
    std::ptrdiff_t to, from;
    double share;
  };
  if (!charge(model_->rows.transitions())) return false;
  set_up(Classes::none);
  const System::Row* first = &system_[0];
  std::vector<Flow> flows;
  Index closed_classes = 0;
  double best = 0;
  // The last state of a closed class to be eliminated has the sums of a return.
  const auto on_pivot = [&](System::Row& row) {
    if (row.moving > 0) return true;
    const double gain = sign_ * row.known.reward / row.known.time;
    if (closed_classes++ == 0 || gain > best)
      std::tie(best, anchor_) = std::pair{gain, static_cast<Index>(&row - first)};
    row.moving = row.exit = 1;
    return true;
  };
  const auto on_merge = [&](const System::Row& pivot, const System::Row& reader) {
    const auto link = std::ranges::find(reader.entries, &pivot - first, &System::Entry::to);
    flows.push_back({&pivot - first, &reader - first, link->weight / pivot.moving});
    return charge(pivot.entries.size() + reader.entries.size());
  };
  if (!system_.solve(on_pivot, on_merge)) return false;
  std::vector<long double> visits(policy_.size());
  visits[anchor_] = 1;
  std::ranges::reverse(flows);
  for (const Flow& flow : flows) visits[flow.to] += visits[flow.from] * flow.share;
  anchor_ = static_cast<Index>(std::ranges::max_element(visits) - visits.begin());
  if (closed_classes > 1) lead_to_anchor();
  return true;
}

// Changes the rows of just the states that cannot reach it.
void ClassPolicies::lead_to_anchor() {
  const Block graph(model_->rows);
  const BackwardSearch search(graph);
  std::vector<bool> is_found(graph.states());
  std::vector<Index> found{anchor_};
  is_found[anchor_] = true;
  for (const bool may_change : {false, true}) {
    for (std::size_t place = 0; place < found.size(); ++place) {
      for (const auto [state, row] : search.arcs_into()[found[place]]) {
        if (is_found[state] || (row != policy_[state] && !may_change)) continue;
        is_found[state] = true;
        policy_[state] = row;
        found.push_back(state);
      }
    }
  }
}

std::pair<double, double> ClassPolicies::worth_of(Index state, Index row) const {
  const Model& rows = model_->rows;
  double drift = 0, terms = 0;
  for (const Index k : rows.transitions_of(row)) {
    const Index next = rows.next_state[k];
    if (next == state) continue;
    drift += rows.probability[k] * (bias_[next] - bias_[state]);
    terms += rows.probability[k] * (terms_[next] + terms_[state]);
  }
  const double speed = model_->speeds[row];
  return {rewards_[row] + speed * drift, rounding_ * (std::abs(rewards_[row]) + speed * terms)};
}

bool ClassPolicies::improve() {
  bool has_switched = false;
  for (Index state = 0; state < model_->rows.states(); ++state) {
    const Indices rows = model_->rows.rows_of(state);
    if (rows.size() == 1) continue;
    const Index chosen = policy_[state];
    auto best = worth_of(state, chosen);
    for (const Index row : rows) {
      if (row == chosen) continue;
      const auto other = worth_of(state, row);
      if (!(sign_ * (other.first - best.first) > (other.second + best.second) / 2)) continue;
      best = other;
      policy_[state] = row;
      has_switched = true;
    }
  }
  return has_switched;
}

}  // namespace dist::markov
