#include "markov/graph/end_components.hpp"

#include <numeric>

#include "base/random.hpp"
#include "markov/graph/strong_components.hpp"

namespace dist::markov {
namespace {

// A state's number behind 20 random bits, all exact in a double. With random labels, a long chain
// of sets falls apart in a logarithmic number of rounds.
double label_of(Index state) {
  return static_cast<double>((scramble(state) >> 44 << 32) | static_cast<std::uint64_t>(state));
}
Index state_of(double label) { return static_cast<Index>(static_cast<std::uint64_t>(label) & ~0U); }

// Removes candidate rows until those left form strongly connected sets that none of them leaves.
// The sets are told apart by colouring (Orzan, 2004) or on one rank by Tarjan's algorithm, and
// small ones by a bounded local search.
class Refinement {
 public:
  Refinement(const Block& block, const std::function<bool(Index)>& is_candidate)
      : block_(block),
        inside_(block_.rows()),
        rows_inside_(block_.states(), 0),
        lost_a_row_(block_.states()) {
    const Index first = block.layout->blocks().first(block.comm().rank());
    for (const Index state : block_.all_states()) {
      labels_.push_back(label_of(first + state));
      for (const Index row : block_.rows_of(state)) {
        inside_[row] = is_candidate(row) && !block_.is_self_loop(state, row);
        rows_inside_[state] += static_cast<Index>(inside_[row]);
      }
    }
  }

  EndComponents run() && {
    if (!block_.first_state_where([&](Index state) { return rows_inside_[state] > 0; })) {
      return {std::vector(block_.states(), EndComponents::none), std::move(inside_)};
    }
    std::vector<double> least;
    std::int64_t largest_search = 8;
    for (bool removed = true; removed;) {
      largest_search = std::min<std::int64_t>(2 * largest_search,
                                              std::int64_t{block_.transitions()} + block_.rows());
      remove_rows_into_closed_sets(largest_search);
      if (block_.comm().size() == 1) {
        least = least_of_components();
        removed = remove_rows_between(least);
        continue;
      }
      // States of one set reach the same states, and are reached by the same.
      const BackwardSearch rows = search();
      least = rows.least_reached(labels_);
      const std::vector<double> reaching = rows.least_reaching(labels_);
      removed = remove_rows_between(least);
      removed |= remove_rows_between(reaching);
    }
    EndComponents components{.inside = std::move(inside_)};
    for (const Index state : block_.all_states()) {
      components.leader.push_back(rows_inside_[state] > 0 ? state_of(least[block_.slot_of(state)])
                                                          : EndComponents::none);
    }
    return components;
  }

 private:
  BackwardSearch search() const {
    return {block_, [&](Index, Index row) { return inside_[row]; }};
  }

  // On one rank: for each state, the least label of its strongly connected component.
  std::vector<double> least_of_components() {
    Scratch<Index> first(block_.states() + 1, 0), last_from(block_.states(), -1);
    steps_.resize(0);
    for (const Index state : block_.all_states()) {
      for (const Index row : block_.rows_of(state)) {
        for (const Index next :
             inside_[row] ? block_.successors_of_row(row) : std::span<const Index>()) {
          if (std::exchange(last_from[next], state) != state) steps_.push_back(next);
        }
      }
      first[state + 1] = static_cast<Index>(steps_.size());
    }
    const auto successors = [&](Index state) {
      return std::span(steps_.data() + first[state], steps_.data() + first[state + 1]);
    };
    const StrongComponents parts = strong_components(block_.states(), successors, &block_.group());
    std::vector<double> least(block_.states());
    for (Index part = 0; part < parts.count(); ++part) {
      double label = infinity;
      for (const Index state : parts.members(part)) label = std::min(label, labels_[state]);
      for (const Index state : parts.members(part)) least[state] = label;
    }
    return least;
  }

  void remove_row(Index state, Index row) {
    inside_[row] = false;
    --rows_inside_[state];
  }

  // No row into a closed set can be part of a cycle, and removing it may close another. All of that
  // happens in one propagation, where whole rounds would peel a chain of small sets one by one.
  void remove_rows_into_closed_sets(std::int64_t largest_search) {
    closed_set_.assign(block_.states(), EndComponents::none);
    wasted_steps_ = 0;
    std::vector<std::uint8_t> is_closed(block_.slots.count);
    std::vector<Index> queue;
    const auto examine = [&](Index state) {
      if (closed_set_[state] == EndComponents::none && !mark_closed_set(state, largest_search))
        return;
      if (std::exchange(is_closed[block_.slot_of(state)], 1) == 0) queue.push_back(state);
    };
    for (const Index state : block_.all_states()) {
      if (rows_inside_[state] == 0 || lost_a_row_[state]) examine(state);
      lost_a_row_[state] = false;
    }
    if (!block_.group().any(!queue.empty())) return;
    if (!early_rows_) early_rows_.emplace(search());
    early_rows_->run(queue, std::span{is_closed}, [&](Index, Arc arc) {
      // The rows that a state of a closed set still has stay within its set.
      if (closed_set_[arc.state] == EndComponents::none) {
        if (!inside_[arc.row]) return;
        remove_row(arc.state, arc.row);
      }
      examine(arc.state);
    });
  }

  // Marks the states that `start` can reach as a closed set, if they are few, all in this block,
  // and in no closed set yet.
  bool mark_closed_set(Index start, std::int64_t largest_search) {
    const bool can_afford = wasted_steps_ < 4 * std::int64_t{block_.transitions()};
    if (rows_inside_[start] > 0 && !can_afford) return false;
    std::vector<Index> set{start};
    closed_set_[start] = start;
    std::int64_t steps = 0;
    const auto expand = [&](Index state) {
      for (const Index row : block_.rows_of(state)) {
        if (rows_inside_[state] > 0 && ++steps > largest_search) return false;
        if (!inside_[row]) continue;
        for (const Index k : block_.transitions_of(row)) {
          const Index next = block_.next_slot[k] - block_.slots.first_own;
          if (next < 0 || next >= block_.states() || ++steps > largest_search) return false;
          if (closed_set_[next] == start) continue;
          if (closed_set_[next] != EndComponents::none) return false;
          closed_set_[next] = start;
          set.push_back(next);
        }
      }
      return true;
    };
    std::size_t expanded = 0;
    while (expanded < set.size() && expand(set[expanded])) ++expanded;
    if (expanded == set.size()) return true;
    wasted_steps_ += steps;
    for (const Index state : set) closed_set_[state] = EndComponents::none;
    return false;
  }

  // Returns whether any rank had a row that leads to a state of another colour.
  bool remove_rows_between(const std::vector<double>& colours) {
    bool removed = false;
    for (const Index state : block_.all_states()) {
      for (const Index row : block_.rows_of(state)) {
        for (const Index k : block_.transitions_of(row)) {
          if (!inside_[row]) break;
          if (colours[block_.next_slot[k]] == colours[block_.slot_of(state)]) continue;
          remove_row(state, row);
          lost_a_row_[state] = true;
          removed = true;
        }
      }
    }
    return block_.group().any(removed);
  }

  const Block& block_;
  std::vector<bool> inside_;
  std::vector<Index> rows_inside_;
  std::vector<bool> lost_a_row_;  // since the last propagation
  std::vector<double> labels_;
  std::vector<Index> closed_set_;
  std::int64_t wasted_steps_ = 0;
  std::optional<BackwardSearch> early_rows_;  // those that were inside when it was first needed
  Array<Index> steps_;
};

// Collective. If a few passes show that all states reach the first, then those that it reaches are
// the only closed class, and this gives the leaders. Passes read the memory in order, and are much
// faster than a search.
std::optional<std::vector<Index>> class_of_first_state(const Block& chain) {
  constexpr int most_passes = 64;
  std::vector<std::uint8_t> is_marked;
  // settle(state) says whether the state is done with; exchange() carries marks across ranks.
  // Returns how many states stay unmarked, or nothing if that takes too long.
  const auto unmarked = [&](const auto& settle, const auto& exchange) -> std::optional<double> {
    is_marked.assign(chain.slots.count, 0);
    if (chain.range().contains(0)) is_marked[0] = 1;
    std::vector<Index> left(chain.states());
    std::iota(left.begin(), left.end(), 0);
    double before = chain.total_states, visits = 0;
    for (int pass = 0; pass < most_passes && visits < 16.0 * chain.total_states; ++pass) {
      std::erase_if(left, settle);
      exchange();
      chain.allow_stop();
      std::ranges::reverse(left);
      const double now = chain.group().sum(static_cast<double>(left.size()));
      if (now == 0 || now == before) return now;
      visits += std::exchange(before, now);
    }
    return std::nullopt;
  };
  const auto pull = [&](Index state) {
    return is_marked[state] != 0 ||
           (is_marked[state] = static_cast<std::uint8_t>(std::ranges::any_of(
                chain.successors(state), [&](Index next) { return is_marked[next] != 0; }))) != 0;
  };
  std::vector<Index> ghosts;
  const auto push = [&](Index state) {
    if (is_marked[state] == 0) return false;
    for (const Index next : chain.successors(state)) {
      if (next >= chain.states() && is_marked[next] == 0) ghosts.push_back(next);
      is_marked[next] = 1;
    }
    return true;
  };
  if (unmarked(pull, [&] { chain.layout->share(is_marked); }) != 0) return std::nullopt;
  const std::optional<double> outside = unmarked(push, [&] {
    chain.layout->send_back(std::exchange(ghosts, {}), std::span{is_marked},
                            [&](Index slot, std::uint8_t) { is_marked[slot] = 1; });
  });
  if (!outside) return std::nullopt;
  std::vector<Index> leader(chain.states(), EndComponents::none);
  for (const Index state : chain.all_states()) {
    if (is_marked[state] != 0 && chain.total_states - *outside > 1) leader[state] = 0;
  }
  return leader;
}

bool is_plainly_irreducible(const Block& block) {
  const auto leader = class_of_first_state(block);
  return leader && !block.group().any(std::ranges::count(*leader, EndComponents::none) > 0);
}

}  // namespace

EndComponents find_end_components(const Block& block,
                                  const std::function<bool(Index)>& is_candidate) {
  const auto phase = block.comm().phase(Profile::Phase::graph);
  return Refinement(block, is_candidate).run();
}

std::vector<Index> closed_classes(const Block& chain) {
  const auto phase = chain.comm().phase(Profile::Phase::graph);
  if (auto leader = class_of_first_state(chain)) return std::move(*leader);
  if (chain.comm().size() > 1) return find_end_components(chain, [](Index) { return true; }).leader;
  const auto successors = [&](Index state) { return chain.successors(state); };
  const StrongComponents parts = strong_components(chain.states(), successors, &chain.group());
  std::vector<Index> leader(chain.states(), EndComponents::none);
  for (Index part = 0; part < parts.count(); ++part) {
    const std::span<const Index> members = parts.members(part);
    const auto stays = [&](Index state) {
      return std::ranges::all_of(successors(state),
                                 [&](Index next) { return parts.component[next] == part; });
    };
    if (members.size() == 1 || !std::ranges::all_of(members, stays)) continue;
    for (const Index state : members) leader[state] = members[0];
  }
  return leader;
}

EndComponents maximal_end_components(const Block& block) {
  const auto phase = block.comm().phase(Profile::Phase::graph);
  const bool is_chain = !block.group().any(block.rows() != block.states());
  if (!is_chain && !is_plainly_irreducible(block))
    return find_end_components(block, [](Index) { return true; });
  EndComponents components{is_chain ? closed_classes(block) : std::vector<Index>(block.states(), 0),
                           std::vector<bool>(block.rows())};
  for (const Index state : block.all_states()) {
    if (components.leader[state] == EndComponents::none) continue;
    for (const Index row : block.rows_of(state))
      components.inside[row] = !block.is_self_loop(state, row);
  }
  return components;
}

}  // namespace dist::markov
