#include "markov/graph/dissection.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dist::markov {
namespace {

// A piece of this size is cheaper to treat as dense than to cut again.
constexpr Index leaf_size = 16;
// A vertex with this many times the mean degree, such as the state after a reset, would put the
// whole graph within two steps. Such hubs form the first separator.
constexpr double hub_factor = 20;
constexpr double largest_side = 0.8;  // as a share of the piece

class Dissector {
 public:
  explicit Dissector(const UndirectedGraph& graph)
      : graph_(graph), mark_(graph.vertices(), 0), queue_(graph.vertices() + std::size_t{1}) {
    result_.order.resize(graph.vertices());
    std::iota(result_.order.begin(), result_.order.end(), 0);
  }

  std::optional<Dissection> run(Index largest_separator, Group& group) {
    Scratch<Index>& order = result_.order;
    const double hub_degree =
        hub_factor * std::max(4.0, 1.0 * std::ssize(graph_.adjacent) / graph_.vertices());
    const auto hubs = std::stable_partition(order.begin(), order.end(), [&](Index v) {
      return static_cast<double>(graph_.neighbours(v).size()) <= hub_degree;
    });
    const Indices top{static_cast<Index>(hubs - order.begin()), graph_.vertices()};
    if (top.size() > largest_separator) return std::nullopt;
    make_group(top);
    add_components({0, top.first});

    while (!pieces_.empty()) {
      const Indices piece = pieces_.back();
      pieces_.pop_back();
      if (cut(piece) > largest_separator) return std::nullopt;
      group.spend(piece.size());
    }
    result_.first.push_back(graph_.vertices());
    std::ranges::sort(result_.first);
    return std::move(result_);
  }

 private:
  static constexpr Index placed = std::numeric_limits<Index>::max();

  void make_group(Indices range) {
    if (range.size() > 0) result_.first.push_back(range.first);
    for (const Index at : range) mark_[result_.order[at]] = placed;
  }

  // Appends what `root` reaches to the queue, from `end` on, and notes where each level ends.
  Index search(Index root, Index end) {
    const Index stamp = stamp_;
    Index *mark = mark_.data(), *queue = queue_.data();
    level_ends_.clear();
    Index next = end;
    queue[end++] = root;
    mark[root] = stamp;
    while (next < end) {
      level_ends_.push_back(end);
      for (const Index level_end = end; next < level_end; ++next) {
        for (const Index v : graph_.neighbours(queue[next])) {
          queue[end] = v;  // without a branch, which would be mispredicted half of the time
          end += static_cast<Index>(mark[v] < stamp);
          mark[v] = std::max(mark[v], stamp);
        }
      }
    }
    return end;
  }

  // Splits the range into its connected pieces. Each ends with a vertex far from its first.
  void add_components(Indices range) {
    Scratch<Index>& order = result_.order;
    ++stamp_;
    std::vector<Index> ends;
    for (const Index at : range) {
      if (mark_[order[at]] < stamp_)
        ends.push_back(search(order[at], ends.empty() ? 0 : ends.back()));
    }
    std::copy_n(queue_.begin(), range.size(), order.begin() + range.first);
    Index begin = range.first;
    for (const Index end : ends)
      add_piece({std::exchange(begin, range.first + end), range.first + end});
  }

  void add_piece(Indices piece) {
    if (piece.size() > leaf_size) return pieces_.push_back(piece);
    make_group(piece);
  }

  // Cuts a connected piece at one level of a search from its far end. Returns the separator's size.
  Index cut(Indices piece) {
    Scratch<Index>& order = result_.order;
    ++stamp_;
    search(order[piece.last - 1], 0);
    // The level with the least size for the pairs of vertices that it separates. It must leave
    // neither side too large, or a random graph would be peeled a few vertices at a time.
    Indices best{0, piece.size()};
    double best_ratio = 0;
    for (std::size_t level = 1; level + 1 < level_ends_.size(); ++level) {
      const Indices candidate{level_ends_[level - 1], level_ends_[level]};
      if (std::max(candidate.first, piece.size() - candidate.last) > largest_side * piece.size())
        continue;
      const double ratio =
          1.0 * candidate.first * (piece.size() - candidate.last) / candidate.size();
      if (ratio > best_ratio) std::tie(best, best_ratio) = std::pair{candidate, ratio};
    }

    auto place = std::copy_n(queue_.begin(), best.first, order.begin() + piece.first);
    place = std::copy(queue_.begin() + best.last, queue_.begin() + piece.size(), place);
    std::copy(queue_.begin() + best.first, queue_.begin() + best.last, place);
    const Index middle = piece.first + best.first, separator = piece.last - best.size();
    make_group({separator, piece.last});
    add_piece({piece.first, middle});
    add_components({middle, separator});
    return best.size();
  }

  const UndirectedGraph& graph_;
  Dissection result_;
  std::vector<Indices> pieces_;  // of the order, still to cut
  Scratch<Index> mark_;          // the last search that met each vertex, or `placed`
  Index stamp_ = 0;
  Scratch<Index> queue_;
  std::vector<Index> level_ends_;
};

}  // namespace

UndirectedGraph::UndirectedGraph(std::span<const Index> first_edge, std::span<const Index> target)
    : first(first_edge.size() + 1, 0) {
  const auto count = static_cast<Index>(first_edge.size()) - 1;
  const auto for_each_edge = [&](const auto& use) {
    for (Index from = 0; from < count; ++from) {
      for (Index k = first_edge[from]; k < first_edge[from + 1]; ++k) {
        if (target[k] == from) continue;
        use(from, target[k]);
        use(target[k], from);
      }
    }
  };
  for_each_edge([&](Index from, Index) { ++first[from + 2]; });
  std::partial_sum(first.begin(), first.end(), first.begin());
  adjacent.resize(first.back());
  for_each_edge([&](Index from, Index to) { adjacent[first[from + 1]++] = to; });
  first.pop_back();

  Scratch<Index> last_from(count, -1);
  std::int64_t read = 0, kept = 0;
  for (Index from = 0; from < count; ++from) {
    for (; read < first[from + 1]; ++read) {
      adjacent[kept] = adjacent[read];
      kept += static_cast<int>(std::exchange(last_from[adjacent[read]], from) != from);
    }
    first[from + 1] = kept;
  }
  adjacent.resize(kept);
}

std::optional<Dissection> dissect(const UndirectedGraph& graph, Index largest_separator,
                                  Group& group) {
  return Dissector(graph).run(largest_separator, group);
}

}  // namespace dist::markov
