#include "markov/graph/backward_search.hpp"

#include <algorithm>

namespace dist::markov {
namespace {

// What a round's messages cost, in visits of a state.
constexpr std::int64_t round_work = 1000;

// Lowers each slot's label to the least one that spreads to it. neighbours(slot, use) gives the
// slots to which one spreads, and trade(lowered) those whose labels other ranks have lowered. The
// least labels go first, in batches that grow, so that few slots change theirs twice.
template <class Neighbours, class Trade>
void spread_least(Group& group, std::vector<double>& labels, const Neighbours& neighbours,
                  const Trade& trade) {
  constexpr std::size_t growth = 32;
  using Source = std::pair<double, Index>;
  std::vector<Source> waiting, sources;
  for (Index slot = 0; slot < std::ssize(labels); ++slot) waiting.emplace_back(labels[slot], slot);
  const auto is_outdated = [&](Source source) { return labels[source.second] < source.first; };
  std::vector<Index> lowered;
  for (std::size_t batch = 1; group.any(!waiting.empty()); batch *= growth) {
    if (batch <= waiting.size()) {
      const auto nth = waiting.begin() + static_cast<std::ptrdiff_t>(batch) - 1;
      std::ranges::partial_sort(waiting, nth + 1);
    }
    const double limit = group.min(batch <= waiting.size() ? waiting[batch - 1].first : infinity);
    std::ranges::copy_if(waiting, std::back_inserter(sources), [&](Source source) {
      bool spreads = false;
      if (source.first <= limit)
        neighbours(source.second, [&](Index next) { spreads |= source.first < labels[next]; });
      return spreads;
    });
    for (Rounds rounds(group); rounds.go_on(); lowered.clear()) {
      std::ranges::sort(sources, std::greater{});
      std::int64_t work = 0;
      while (!sources.empty() && work < rounds.quantum()) {
        const Source source = sources.back();
        sources.pop_back();
        if (is_outdated(source)) continue;
        const auto lower = [&](Index slot) {
          if (labels[slot] <= source.first) return;
          labels[slot] = source.first;
          lowered.push_back(slot);
        };
        std::size_t next = lowered.size();
        neighbours(source.second, lower);
        for (++work; next < lowered.size() && work < rounds.quantum(); ++next, ++work)
          neighbours(lowered[next], lower);
        for (; next < lowered.size(); ++next) sources.emplace_back(source.first, lowered[next]);
      }
      rounds.report(work, !sources.empty());
      for (const Index slot : trade(lowered, rounds)) sources.emplace_back(labels[slot], slot);
    }
    std::erase_if(waiting,
                  [&](Source source) { return source.first <= limit || is_outdated(source); });
  }
}

std::vector<double> by_slot(const Block& block, std::span<const double> of_states) {
  std::vector<double> all(block.slots.count, infinity);
  std::ranges::copy(of_states, all.begin() + block.slots.first_own);
  block.layout->share(all);
  return all;
}

}  // namespace

Scratch<Transition> distinct_transitions(const Block& block) {
  Scratch<Transition> kept;
  kept.reserve(block.transitions());  // pages that stay untouched cost nothing
  Scratch<Index> last_reader(block.slots.count, -1);
  for (const Index state : block.all_states()) {
    last_reader[block.slot_of(state)] = state;
    for (const Index row : block.rows_of(state)) {
      for (const Index next : block.successors_of_row(row)) {
        if (std::exchange(last_reader[next], state) != state) kept.push_back({{state, row}, next});
      }
    }
  }
  return kept;
}

BackwardSearch::BackwardSearch(const Block& block, const Scratch<Transition>& transitions)
    : block_(block), arcs_into_(block.slots.count, [&](const auto& add) {
        for (const Transition& transition : transitions) add(transition.next_slot, transition.from);
      }) {}

std::vector<bool> BackwardSearch::reaches(const std::function<bool(Index)>& is_seed) const {
  std::vector<std::uint8_t> is_found(block_.slots.count);
  const std::span own = std::span{is_found}.subspan(block_.slots.first_own, block_.states());
  std::vector<Index> queue;
  queue.reserve(block_.states());
  const auto add = [&](Index state) {
    if (std::exchange(own[state], 1) == 0) queue.push_back(state);
  };
  for (const Index state : block_.all_states()) {
    if (is_seed(state)) add(state);
  }
  run(queue, std::span{is_found}, [&](Index, Arc arc) { add(arc.state); });
  return {own.begin(), own.end()};
}

// A round takes a stretch of levels. A rank that the front enters takes each stretch one round
// after its neighbour did, when it knows at which depths the neighbour's states were found. So the
// ranks form a pipeline, and only what flows against it is found late.
void BackwardSearch::breadth_first(std::span<const Index> seeds, Levels& levels) const {
  Group& group = block_.group();
  const int ranks = group.comm().size();
  // Filling the pipeline takes a round for each rank, which should be a small part of all.
  constexpr int rounds_a_rank = 8, most_rounds = 256;
  const std::int64_t states_a_round = std::clamp<std::int64_t>(
      block_.total_states / std::min(rounds_a_rank * ranks, most_rounds), 128, 1 << 18);
  const Scratch<Index>& found = levels.states;
  const auto add = [&](Index, Arc arc) { levels.add(arc.state); };
  std::size_t next = found.size();
  for (const Index seed : seeds) levels.add(seed);

  Scratch<Index> depth_of(ranks > 1 ? block_.slots.count : 0);
  std::vector<Index> ghosts;  // that were found and not yet followed, the deepest first
  std::vector<std::int64_t> stretches{0};  // where each begins
  Index depth = 0;                         // of the states from `next` on
  for (;;) {
    const auto [front, waiting] = group.sum(found.size() - next, ghosts.size());
    if (front + waiting == 0) return;
    group.allow_stop(round_work + static_cast<std::int64_t>(front + states_a_round) / ranks);
    // A front may widen fast at first, as in a random graph, whose levels must stay apart.
    const auto most = static_cast<std::int64_t>(states_a_round / std::max(front, 1.0));
    stretches.push_back(stretches.back() + 1 + std::min(most, stretches.back() / 8));

    const std::size_t first = next;
    const auto skip_to_ghosts = [&] {
      if (next == found.size() && !ghosts.empty()) depth = depth_of[ghosts.back()];
    };
    skip_to_ghosts();
    const std::int64_t end = *std::ranges::upper_bound(stretches, depth);
    for (; depth < end && (next < found.size() || !ghosts.empty()); ++depth, skip_to_ghosts()) {
      const std::size_t level_end = found.size();
      levels.depth_sum += static_cast<double>(depth * (level_end - next));
      for (std::size_t k = next; ranks > 1 && k < level_end; ++k)
        depth_of[block_.slot_of(found[k])] = depth;
      for (; next < level_end; ++next) visit_at(found, next, block_.slots.first_own, add);
      for (; !ghosts.empty() && depth_of[ghosts.back()] <= depth; ghosts.pop_back())
        visit_at(ghosts, ghosts.size() - 1, 0, add);
    }
    levels.round_ends.push_back(static_cast<std::int64_t>(next));
    std::vector<Index> fresh =
        block_.layout->publish(std::span{found}.subspan(first, next - first), std::span{depth_of});
    // Some kinds of exchange bring values that nobody reads, and must not change the order.
    std::erase_if(fresh, [&](Index slot) { return arcs_into_[slot].empty(); });
    ghosts.insert(ghosts.end(), fresh.rbegin(), fresh.rend());
    std::ranges::stable_sort(ghosts, std::greater{}, [&](Index slot) { return depth_of[slot]; });
  }
}

std::vector<double> BackwardSearch::least_reached(std::span<const double> labels) const {
  std::vector<double> least = by_slot(block_, labels);
  spread_least(
      block_.group(), least,
      [&](Index slot, const auto& use) {
        for (const Arc arc : arcs_into_[slot]) use(block_.slot_of(arc.state));
      },
      [&](std::vector<Index>& lowered, Rounds& rounds) {
        for (Index& slot : lowered) slot -= block_.slots.first_own;
        return block_.layout->publish(lowered, std::span{least}, &rounds);
      });
  return least;
}

std::vector<double> BackwardSearch::least_reaching(std::span<const double> labels) const {
  const Lists<Index> successors(block_.slots.count, [&](const auto& add) {
    for (Index slot = 0; slot < block_.slots.count; ++slot) {
      for (const Arc arc : arcs_into_[slot]) add(block_.slot_of(arc.state), slot);
    }
  });
  const Range own{block_.slots.first_own, block_.slot_of(block_.states())};
  std::vector<double> least = by_slot(block_, labels);
  spread_least(
      block_.group(), least,
      [&](Index slot, const auto& use) {
        for (const Index next : successors[slot]) use(next);
      },
      [&](std::vector<Index> ghosts, Rounds& rounds) {
        std::erase_if(ghosts, [&](Index slot) { return own.contains(slot); });
        std::vector<Index> lowered;
        block_.layout->send_back(
            ghosts, std::span{least},
            [&](Index slot, double label) {
              if (label >= least[slot]) return;
              least[slot] = label;
              lowered.push_back(slot);
            },
            &rounds);
        return lowered;
      });
  block_.layout->share(least);
  return least;
}

}  // namespace dist::markov
