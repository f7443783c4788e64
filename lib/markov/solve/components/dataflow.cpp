#include "markov/solve/components/dataflow.hpp"

#include "markov/solve/components/solve_component.hpp"

namespace dist::markov {

Dataflow::Dataflow(const Equations& equations, SolverContext& context)
    : equations_(equations),
      graph_(equations.graph),
      context_(context),
      first_watcher_(graph_.slots.count, none),
      watchers_(graph_.states()) {}

void Dataflow::solve_all_it_can() {
  std::span<Bounds> values = equations_.values;
  graph_.layout->share(values);
  run(0, graph_.states());
  agree(graph_.comm(), [&] { find_components(); });
  run(graph_.states(), static_cast<Index>(watchers_.size()));
}

void Dataflow::pass_on(std::span<const Index> solved) {
  solved_.assign(solved.begin(), solved.end());
  for (const Index state : solved) wake(state);
  run(0, 0);
}

// The search reads a copy of the transitions among the open states, since each of its steps waits
// for memory once for every array that it follows.
void Dataflow::find_components() {
  std::vector<Index> left;
  for (Index state = graph_.states(); state-- > 0;) {
    if (is_open(equations_.values[state])) left.push_back(state);
  }
  if (left.empty()) return;
  place_.assign(equations_.values.size(), none);
  for (Index k = 0; k < std::ssize(left); ++k) place_[left[k]] = k;
  Buffer<Index> first{0}, targets;
  first.reserve(left.size() + 1);
  targets.reserve(graph_.transitions());
  for (const Index state : left) {
    graph_.group().spend(4);
    for (const Index next : graph_.successors(state)) {
      if (place_[next] != none) targets.push_back(place_[next]);
    }
    first.push_back(static_cast<Index>(targets.size()));
  }
  const auto successors = [&](Index k) {
    return std::span<const Index>{targets.data() + first[k], targets.data() + first[k + 1]};
  };
  parts_ = strong_components(static_cast<Index>(left.size()), successors, &graph_.group());
  for (Index place = 0; Index & vertex : parts_.vertices) {
    vertex = left[vertex];
    place_[vertex] = place++;
  }
  for (Index part = parts_.count(); part-- > 0;) {
    if (parts_.members(part).size() > 1)
      components_.push_back({parts_.first[part], parts_.first[part + 1]});
  }
  parts_.component = parts_.first = std::vector<Index>();
  watchers_.resize(graph_.states() + components_.size());
}

// A rank that solves a large component holds up the round. So those wait until nothing else is
// left, and the ranks then solve theirs side by side, for about as long as the least busy one can.
void Dataflow::run(Index first, Index last) {
  Group& group = graph_.group();
  for (follow(first, last); group.any(!large_.empty()); follow(0, 0)) {
    double ready = 0;
    for (const Indices places : large_) ready += places.size();
    const double longest_first = group.max(large_.empty() ? 0 : large_.front().size());
    double budget = std::max(longest_first, group.min(ready));
    agree(graph_.comm(), [&] {
      for (; !large_.empty() && 2 * budget > large_.front().size(); large_.pop_front()) {
        solve_members(large_.front());
        budget -= large_.front().size();
      }
    });
  }
}

// Examines these watchers from the last to the first, and any that is woken meanwhile. A search
// numbers most successors after their states, so this reads memory in order, and few have to wait.
void Dataflow::follow(Index first, Index last) {
  constexpr Index states_at_once = 256;
  std::size_t next_woken = 0;
  const auto has_more = [&] {
    return first < last || !woken_states_.empty() || !woken_components_.empty();
  };
  const auto step = [&](std::int64_t quantum) {
    if (!woken_states_.empty()) {
      for (; next_woken < woken_states_.size() && work_ < quantum; ++next_woken) {
        prefetch_after(equations_, woken_states_, next_woken);
        const Index state = woken_states_[next_woken];
        if (is_open(equations_.values[state])) examine_state(state, watchers_[state].resume);
      }
      if (next_woken < woken_states_.size()) return;
      woken_states_.clear();
      next_woken = 0;
    } else if (!woken_components_.empty()) {
      const Index watcher = woken_components_.back();
      woken_components_.pop_back();
      examine_component(watcher, watchers_[watcher].resume);
    } else if (last > graph_.states()) {
      --last;
      examine_component(last, components_[last - graph_.states()].first);
    } else {
      for (const Index end = std::max(first, last - states_at_once); last > end;) {
        if (is_open(equations_.values[--last]))
          examine_state(last, graph_.first_transition[graph_.first_row[last]]);
      }
    }
  };
  for (Rounds rounds(graph_.group()); rounds.go_on();) {
    work_ = 0;
    rounds.guarded([&] {
      while (has_more() && work_ < rounds.quantum()) step(rounds.quantum());
    });
    rounds.report(work_, has_more());
    for (const Index ghost : graph_.layout->publish(solved_, equations_.values, &rounds))
      wake(ghost);
    solved_.clear();
  }
}

inline void Dataflow::examine_state(Index state, Index from) {
  const Index end = graph_.first_transition[graph_.first_row[state + 1]];
  work_ += 1 + (end - from) / 4;
  for (Index k = from; k < end; ++k) {
    const Index next = graph_.next_slot[k];
    if (is_open(equations_.values[next]) && next != state) return watch(state, next, k + 1);
  }
  solve_single(equations_, state, context_.rounding);
  solved_.push_back(state);
  wake(state);
}

void Dataflow::examine_component(Index watcher, Index from) {
  const Indices places = components_[watcher - graph_.states()];
  if (!is_open(equations_.values[parts_.vertices[places.first]])) return;
  // On one rank, the components come in an order in which none has to wait.
  for (Index place = from; place < places.last && graph_.comm().size() > 1; ++place, ++work_) {
    for (const Index next : graph_.successors(parts_.vertices[place])) {
      const bool is_member = places.first <= place_[next] && place_[next] < places.last;
      if (!is_member && is_open(equations_.values[next])) return watch(watcher, next, place);
    }
  }
  constexpr Index large = 512;
  places.size() < large || graph_.comm().size() == 1 ? solve_members(places)
                                                     : large_.push_back(places);
}

void Dataflow::solve_members(Indices places) {
  // What solving costs, in visits of a state.
  constexpr std::int64_t work_a_member = 8;
  const auto states = postorder().subspan(places.first, places.size());
  require_room(graph_, states, context_);
  ComponentRows rows;
  for (const Index place : places) {
    prefetch_after(equations_, parts_.vertices, place, place_.data());
    graph_.group().spend(16);
    rows.add(equations_, parts_.vertices[place], place_, context_.rounding, places.first);
  }
  const Component component =
      std::move(rows).link(graph_.group().alone(), {equations_.values, states});
  adopt(
      equations_, states, component.graph.first_row,
      solve_component(component, BackwardSearch(component.graph), equations_.objective, context_));
  work_ += work_a_member * places.size();
  solved_.insert(solved_.end(), states.begin(), states.end());
  for (const Index state : states) wake(state);
}

inline void Dataflow::watch(Index watcher, Index slot, Index resume) {
  watchers_[watcher] = {std::exchange(first_watcher_[slot], watcher), resume};
}

inline void Dataflow::wake(Index slot) {
  for (Index watcher = first_watcher_[slot]; watcher != none; watcher = watchers_[watcher].next) {
    if (watcher >= graph_.states()) {
      woken_components_.push_back(watcher);
    } else if (is_open(equations_.values[watcher])) {
      woken_states_.push_back(watcher);
    }
  }
}

}  // namespace dist::markov
