// Topological order over several ranks, where no depth-first search is to be had.
//
// A state is solved as soon as its successors are, which is all that an acyclic model needs. To get
// past the cycles, each remaining state takes the least colour that it can reach, and earlier
// levels of the search have lesser colours (Orzan, 2004). The states of a component have one
// colour, and no transition leads to a lesser one. So the layers of colours are solved from the
// last to the first.

#include <numeric>

#include "base/random.hpp"
#include "markov/graph/backward_search.hpp"
#include "markov/solve/components/gather.hpp"
#include "markov/solve/components/order.hpp"
#include "markov/solve/components/solve_component.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/scan.hpp"

namespace dist::markov {
namespace {

// A layer's colours fall into this many groups, which can be solved on different ranks.
constexpr std::size_t groups = 512;

class Schedule {
 public:
  Schedule(const Equations& equations, SolverContext& context, std::span<const Index> levels)
      : equations_(equations),
        graph_(equations.graph),
        values_(equations.values),
        context_(context),
        starts_(levels.begin(), levels.end()) {
    if (starts_.empty()) starts_.push_back(0);
    starts_.push_back(graph_.states());
  }

  void run() {
    graph_.layout->share(values_);
    if (solve_backwards()) return;
    pass_on(agree(graph_.comm(), [&] { return count_waits(); }));

    std::vector<std::vector<Index>> layers = colour();
    const auto share =
        allreduce(graph_.comm(), std::int64_t{graph_.states()}, Sum{}) / graph_.comm().size();
    most_gathered_ = context_.thresholds.most_states_gathered == 0
                         ? 0
                         : std::max(context_.thresholds.most_states_gathered, share);
    for (; !layers.empty(); layers.pop_back()) {
      while (solve_some(layers.back())) continue;
    }
  }

 private:
  // Collective. Most transitions lead to the next level, so one pass from the last level to the
  // first solves much of a model, and reads memory in order. Returns whether it solved all.
  bool solve_backwards() {
    bool is_any_left = false;
    std::vector<Index> solved;
    for (std::size_t level = starts_.size() - 1; level-- > 0;) {
      solved.clear();
      for (Index state = starts_[level + 1]; state-- > starts_[level];) {
        if (!is_open(values_[state])) continue;
        values_[state] = backup(equations_, state, context_.rounding);
        if (is_open(values_[state])) {
          is_any_left = true;
        } else {
          solved.push_back(state);
        }
      }
      graph_.layout->publish(solved, values_);
      graph_.group().allow_stop(1024 +
                                graph_.total_states / graph_.comm().size() / std::ssize(starts_));
    }
    return !graph_.group().any(is_any_left);
  }

  // Solves and returns the states that wait for none.
  std::vector<Index> count_waits() {
    std::vector<bool> is_waited_for(graph_.slots.count);  // fits a cache, unlike the values
    for (Index slot = 0; slot < graph_.slots.count; ++slot)
      is_waited_for[slot] = is_open(values_[slot]);
    search_.emplace(graph_, [&](Index state, Index) -> bool { return is_waited_for[state]; });
    waiting_.assign(graph_.states(), 0);
    for (const Index state : graph_.all_states()) {
      graph_.group().spend(4);
      if (!is_waited_for[state]) continue;
      for (const Index next : graph_.successors(state))
        waiting_[state] += static_cast<Index>(next != state && is_waited_for[next]);
    }

    std::vector<Index> solved;
    for (Index state = 0; state < graph_.states(); ++state) {
      if (!is_waited_for[state] || waiting_[state] > 0) continue;
      solve_single(equations_, state, context_.rounding);
      solved.push_back(state);
    }
    return solved;
  }

  // Collective. Solves every state that waited only for these, and so on.
  void pass_on(std::vector<Index> solved) {
    std::vector<Index> ready;
    const auto release = [&](Arc arc) {
      if (--waiting_[arc.state] == 0) ready.push_back(arc.state);
    };
    while (true) {
      search_->arcs_into().visit_all(graph_.layout->publish(solved, values_), release);
      search_->arcs_into().visit_all(solved, release);
      if (!goes_on(graph_.group(), 16 * solved.size(), !ready.empty())) return;
      for (std::size_t k = 0; k < ready.size(); ++k) {
        prefetch_after(equations_, ready, k);
        solve_single(equations_, ready[k], context_.rounding);
      }
      solved.swap(ready);
      ready.clear();
    }
  }

  // Collective. Returns the open states of each layer.
  std::vector<std::vector<Index>> colour() {
    std::vector<std::int64_t> sizes;
    for (std::size_t level = 0; level + 1 < starts_.size(); ++level) {
      sizes.push_back(std::count_if(values_.begin() + starts_[level],
                                    values_.begin() + starts_[level + 1], is_open));
    }
    allreduce(graph_.comm(), std::span{sizes}, Sum{});
    if (std::ranges::max(sizes) == 0) return {};

    colours_.assign(graph_.slots.count, ~std::uint64_t{0});
    std::uint64_t layer = 0;
    std::int64_t size = 0;
    std::vector<Index> seeds;
    for (std::size_t level = 0; level < sizes.size(); ++level) {
      for (Index state = starts_[level]; state < starts_[level + 1]; ++state) {
        if (is_open(values_[state]) && colours_[state] >> 32 > layer) seeds.push_back(state);
      }
      size += sizes[level];
      if (size < context_.thresholds.least_layer && level + 1 < sizes.size()) continue;
      spread_colours(layer, seeds);
      seeds.clear();
      size = 0;
      ++layer;
    }
    std::vector<std::vector<Index>> layers(layer);
    for (Index state = 0; state < graph_.states(); ++state) {
      if (is_open(values_[state])) layers[colours_[state] >> 32].push_back(state);
    }
    return layers;
  }

  // Collective. The least colours spread first, so that few states change theirs more than once.
  void spread_colours(std::uint64_t layer, std::span<const Index> seeds) {
    std::vector<Index> queue;
    for (const int bits : {22, 27, 32}) {
      queue.clear();
      for (const Index state : seeds) {
        const std::uint64_t own =
            scramble(std::uint64_t{1} * state * graph_.comm().size() + graph_.comm().rank()) >> 32;
        if (own >> bits > 0 || colours_[state] <= (layer << 32 | own)) continue;
        colours_[state] = layer << 32 | own;
        queue.push_back(state);
      }
      search_->run(queue, std::span{colours_}, [&](Index slot, Arc arc) {
        if (colours_[arc.state] <= colours_[slot]) return;
        colours_[arc.state] = colours_[slot];
        queue.push_back(arc.state);
      });
    }
  }

  std::size_t group_of(Index slot) const { return colours_[slot] % groups; }

  // Collective. Solves the groups of a layer that wait for no other. Returns false if it is done.
  bool solve_some(std::vector<Index>& layer) {
    std::erase_if(layer, [&](Index state) { return !is_open(values_[state]); });
    std::vector<std::int64_t> counts(2 * groups);
    const std::span sizes = std::span{counts}.first(groups), waits = std::span{counts}.last(groups);
    for (const Index state : layer) {
      ++sizes[group_of(state)];
      for (const Index next : graph_.successors(state)) {
        if (is_open(values_[next]) && group_of(next) != group_of(state)) waits[group_of(state)] = 1;
      }
    }
    allreduce(graph_.comm(), std::span{counts}, Sum{});
    const std::int64_t total = std::reduce(sizes.begin(), sizes.end());
    if (total == 0) return false;

    constexpr int later = -1, in_place = -2;
    std::vector<int> ranks(groups, later);
    std::vector<std::int64_t> loads(graph_.comm().size());
    std::vector<std::size_t> largest_first(groups);
    std::iota(largest_first.begin(), largest_first.end(), 0);
    std::ranges::stable_sort(largest_first, std::greater{},
                             [&](std::size_t group) { return sizes[group]; });
    std::int64_t ready = 0;
    for (const std::size_t group : largest_first) {
      if (sizes[group] == 0 || waits[group] > 0) continue;
      ready += sizes[group];
      const auto least = std::ranges::min_element(loads);
      if (sizes[group] > most_gathered_) ranks[group] = in_place;
      if (*least + sizes[group] > most_gathered_) continue;
      *least += sizes[group];
      ranks[group] = static_cast<int>(least - loads.begin());
    }
    // Group by group, a long chain of them would take quadratic time.
    if (8 * ready < total) std::ranges::fill(ranks, total > most_gathered_ ? in_place : 0);

    std::vector<std::vector<Index>> gathered(graph_.comm().size());
    std::vector<Index> spread;
    for (const Index state : layer) {
      const int rank = ranks[group_of(state)];
      if (rank != later) (rank == in_place ? spread : gathered[rank]).push_back(state);
    }
    agree(graph_.comm(), [&] { require_room(graph_, layer, context_); });
    if (std::ranges::max(ranks) >= 0) solve_on_single_ranks(gathered);
    if (std::ranges::min(ranks) == in_place) solve_in_place(spread);
    return true;
  }

  // These states wait no more: a negative count never reaches 0.
  void give_numbers(std::span<const Index> states, Index first) {
    for (const Index state : states) numbers_[state] = first++;
    for (const Index state : states) waiting_[state] = -1;
  }

  void solve_on_single_ranks(const std::vector<std::vector<Index>>& gathered) {
    numbers_.resize(graph_.slots.count);
    std::vector<Index> firsts, all;
    firsts.reserve(gathered.size());
    for (const std::vector<Index>& states : gathered)
      firsts.push_back(static_cast<Index>(states.size()));
    exscan(graph_.comm(), std::span{firsts}, Sum{}, 0);
    for (int rank = 0; rank < graph_.comm().size(); ++rank) {
      give_numbers(gathered[rank], firsts[rank]);
      all.insert(all.end(), gathered[rank].begin(), gathered[rank].end());
    }
    graph_.layout->publish(all, std::span{numbers_});
    std::vector<ComponentRows> parts(graph_.comm().size());
    for (int rank = 0; rank < graph_.comm().size(); ++rank) {
      for (const Index state : gathered[rank])
        parts[rank].add(equations_, state, numbers_, context_.rounding);
    }
    const std::vector<ComponentSolution> solutions =
        solve_gathered(graph_.group(), parts, equations_.objective, context_);
    for (int rank = 0; rank < graph_.comm().size(); ++rank)
      adopt(equations_, gathered[rank], parts[rank].graph.first_row, solutions[rank]);
    pass_on(std::move(all));
  }

  void solve_in_place(const std::vector<Index>& states) {
    numbers_.resize(graph_.slots.count);
    const Blocks blocks(graph_.comm(), std::ssize(states));
    give_numbers(states, blocks.first(graph_.comm().rank()));
    graph_.layout->publish(states, std::span{numbers_});
    ComponentRows rows;
    agree(graph_.comm(), [&] {
      for (const Index state : states) {
        graph_.group().spend(16);
        rows.add(equations_, state, numbers_, context_.rounding);
      }
    });
    const Component component = std::move(rows).link(graph_.group());
    adopt(equations_, states, component.graph.first_row,
          solve_component(component, equations_.objective, context_));
    pass_on(states);
  }

  const Equations& equations_;
  const Block& graph_;
  std::span<Bounds> values_;
  SolverContext& context_;
  std::vector<Index> starts_;             // of each level, and one past the last
  std::optional<BackwardSearch> search_;  // along the rows of open states
  Buffer<Index> waiting_;                 // for each state: its transitions to other open states
  Buffer<std::uint64_t> colours_;         // for each slot: a layer, and 32 random bits
  Buffer<Index> numbers_;
  std::int64_t most_gathered_ = 0;
};

}  // namespace

void solve_distributed_components(const Equations& equations, SolverContext& context,
                                  std::span<const Index> levels) {
  Schedule(equations, context, levels).run();
}

}  // namespace dist::markov
