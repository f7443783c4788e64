#include "markov/graph/partition.hpp"

#include <numeric>
#include <unordered_set>

#include "base/machine.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::markov {
namespace {

std::span<const Index> successors_of(const Model& model, Index state) {
  const Index* next = model.next_state.data();
  return {next + model.first_transition[model.first_row[state]],
          next + model.first_transition[model.first_row[state + 1]]};
}

bool is_far(Index from, Index to, Range block, const PartitionLimits& limits) {
  return !block.contains(to) ||
         (block.size() > limits.cached_states && std::abs(to - from) > limits.near_distance);
}

// Collective. Judges by a sample. All states may lead to one, so each far state counts once.
bool has_many_far_transitions(Group& group, const Model& model, const PartitionLimits& limits) {
  constexpr double many = 0.25;
  std::unordered_set<Index> all, far;
  for (std::int64_t state = 0; state < model.states(); state += model.states() / 64 * 2 + 1) {
    const auto from = static_cast<Index>(model.first_state + state);
    for (const Index next : successors_of(model, static_cast<Index>(state))) {
      if (next != from) all.insert(next);
      if (is_far(from, next, model.block(), limits)) far.insert(next);
    }
  }
  const auto [far_count, count] = group.sum(std::ssize(far), std::ssize(all));
  return far_count > many * count;
}

// Collective. Whether a short search keeps more than half of its states in its last level. Such a
// graph has no small cut, and this saves gathering it.
bool is_expander(Comm& comm, const Model& model) {
  constexpr int most_levels = 16;
  const std::int64_t enough = std::min<std::int64_t>(4096, model.total_states / 4);
  std::unordered_set<Index> seen;
  std::vector<Index> level;
  for (const int fifth : {1, 2, 3, 4}) level.push_back(model.total_states / 5 * fifth);
  for (int depth = 0; depth < most_levels && std::ssize(seen) < enough; ++depth) {
    std::unordered_set<Index> fresh;
    for (const Index state : level) {
      if (!model.block().contains(state) || std::ssize(fresh) > 2 * enough) continue;
      for (const Index next : successors_of(model, state - model.first_state)) {
        if (!seen.contains(next)) fresh.insert(next);
      }
    }
    const std::vector<Index> mine(fresh.begin(), fresh.end());
    const auto counts = allgather(comm, std::int64_t{std::ssize(mine)});
    level.resize(std::reduce(counts.begin(), counts.end()));
    allgather(comm, std::span{mine}, std::span{level}, counts);
    std::erase_if(level, [&](Index state) { return !seen.insert(state).second; });
  }
  return std::ssize(seen) >= enough && 2 * level.size() > seen.size();
}

struct Edge {
  Index from, to;
};

Buffer<Edge> distinct_edges(const Model& model) {
  Buffer<Edge> edges(model.transitions() + std::size_t{1});
  Buffer<Index> last_reader(model.total_states, -1);
  Edge* end = edges.data();
  for (Index state = 0; state < model.states(); ++state) {
    const Index from = model.first_state + state;
    last_reader[from] = from;
    for (const Index next : successors_of(model, state)) {
      *end = {from, next};
      end += static_cast<int>(std::exchange(last_reader[next], from) != from);
    }
  }
  edges.resize(end - edges.data());
  return edges;
}

// The graph without its directions.
class Neighbours {
 public:
  Neighbours(Index states, std::span<const Edge> edges)
      : first_(states + std::size_t{2}, 0), of_(2 * edges.size()) {
    for (const auto [from, to] : edges) {
      ++first_[from + 2];
      ++first_[to + 2];
    }
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    for (const auto [from, to] : edges) {
      of_[first_[from + 1]++] = to;
      of_[first_[to + 1]++] = from;
    }
    constexpr std::int64_t times_the_mean = 32;
    hub_degree_ = times_the_mean * (1 + std::ssize(of_) / states);
  }

  Index states() const { return static_cast<Index>(first_.size()) - 2; }
  std::int64_t degree(Index state) const { return first_[state + 1] - first_[state]; }
  // Through a goal, or the state after a replacement, all states would be two steps apart.
  bool is_hub(Index state) const { return degree(state) > hub_degree_; }

  // Searches from each seed that no earlier search has found.
  template <class Seeds>
  Buffer<Index> breadth_first(const Seeds& seeds) const {
    Buffer<Index> order(states() + std::size_t{1});
    std::vector<std::uint8_t> is_found(states());
    std::size_t next = 0, found = 0;
    const auto add = [&](Index state) {
      order[found] = state;
      found += 1U - std::exchange(is_found[state], 1);
    };
    for (const Index seed : seeds) {
      for (add(seed); next < found; ++next) {
        if (next + 16 < found) {
          __builtin_prefetch(&first_[order[next + 16]]);
          __builtin_prefetch(of_.data() + first_[order[next + 8]]);
        }
        if (is_hub(order[next])) continue;
        for (auto k = first_[order[next]]; k < first_[order[next] + 1]; ++k) add(of_[k]);
      }
    }
    order.resize(found);
    return order;
  }

 private:
  Buffer<Index> first_;  // an Index holds twice the most edges that are gathered
  Buffer<Index> of_;
  std::int64_t hub_degree_;
};

std::int64_t count_far(std::span<const Edge> edges, const Neighbours& graph,
                       std::span<const Index> first_state, const auto& number_of,
                       const PartitionLimits& limits) {
  return std::ranges::count_if(edges, [&](Edge edge) {
    const Index from = number_of(edge.from);
    const auto end = std::ranges::upper_bound(first_state, from);
    return is_far(from, number_of(edge.to), {end[-1], end[0]}, limits) && !graph.is_hub(edge.to);
  });
}

// Blocks of about equal work, or nothing if they are not much better than the given ones.
std::vector<Index> cut_into_blocks(std::span<const Edge> edges, const Neighbours& graph,
                                   std::span<const Index> order, std::span<const Index> given,
                                   const PartitionLimits& limits) {
  Buffer<Index> number(order.size()), work(order.size(), 1);
  for (Index at = 0; at < std::ssize(order); ++at) number[order[at]] = at;
  for (const Edge edge : edges) ++work[number[edge.from]];
  const std::int64_t ranks = std::ssize(given) - 1, total = std::ssize(edges) + std::ssize(order);
  std::vector<Index> first{0};
  for (std::int64_t at = 0, done = 0; at < std::ssize(order);) {
    done += work[at++];
    first.resize(1 + done * ranks / total, static_cast<Index>(at));
  }
  const auto renumbered = [&](Index state) { return number[state]; };
  const bool pays = 2 * count_far(edges, graph, first, renumbered, limits) <
                    count_far(edges, graph, given, std::identity{}, limits);
  return pays ? first : std::vector<Index>();
}

}  // namespace

std::optional<Partition> partition_by_graph(Group& group, const Model& model,
                                            const PartitionLimits& limits) {
  Comm& comm = group.comm();
  if (model.implicit || model.total_states < limits.least_states ||
      (comm.size() == 1 && model.states() <= limits.cached_states) ||
      group.any(!model.distribution.empty()) || !has_many_far_transitions(group, model, limits) ||
      is_expander(comm, model)) {
    return std::nullopt;
  }
  // Rank 0 holds each edge twice over, and moving the model takes up to twice its size.
  const double transitions = group.sum(model.transitions());
  if (transitions > max_index) return std::nullopt;  // a new block might not number them
  const double all = std::min<double>(transitions, limits.most_gathered_edges);
  const double bytes = 24.0 * model.transitions() + 32.0 * model.rows() + 16.0 * model.total_states;
  if (group.any(bytes + (comm.rank() == 0 ? 16 * all : 0) >
                static_cast<double>(available_memory(comm.ranks_on_my_node())))) {
    return std::nullopt;
  }
  Buffer<Edge> edges = distinct_edges(model);
  const auto counts = allgather(comm, std::int64_t{std::ssize(edges)});
  const std::int64_t total = std::reduce(counts.begin(), counts.end());
  if (total > limits.most_gathered_edges) return std::nullopt;
  if (comm.size() > 1) {
    Buffer<Edge> gathered(comm.rank() == 0 ? total : 0);
    gather(comm, edges, gathered, counts);
    edges = std::move(gathered);
  }
  std::vector<Index> given = allgather(comm, model.first_state);
  given.push_back(model.total_states);

  Partition partition;
  std::optional<Neighbours> graph;
  const auto step_on_root = [&](const std::function<void()>& step) {
    on_first_rank(comm, step);
    group.allow_stop(model.total_states);
  };
  step_on_root([&] { graph.emplace(model.total_states, edges); });
  step_on_root([&] { partition.order = graph->breadth_first(Indices{0, graph->states()}); });
  // The state that a search finds last is at the rim of its component.
  step_on_root([&] {
    std::ranges::reverse(partition.order);
    partition.order = graph->breadth_first(partition.order);
  });
  step_on_root([&] {
    partition.first_state = cut_into_blocks(edges, *graph, partition.order, given, limits);
  });
  broadcast_resizing(comm, partition.first_state);
  if (partition.first_state.empty()) return std::nullopt;
  broadcast_resizing(comm, partition.order);
  return partition;
}

}  // namespace dist::markov
