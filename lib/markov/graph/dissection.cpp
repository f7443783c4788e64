#include "markov/graph/dissection.hpp"

#include <algorithm>
#include <array>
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
  Dissector(const UndirectedGraph& graph, Index inner)
      : graph_(graph), inner_(inner), mark_(inner, 0), queue_(inner + std::size_t{1}) {
    mark_.resize(graph.vertices(), placed);
    result_.order.resize(inner);
    std::iota(result_.order.begin(), result_.order.end(), 0);
  }

  std::optional<Dissection> run(Index largest_separator, Group& group) {
    const Indices top = set_hubs_aside();
    if (top.size() > largest_separator) return std::nullopt;
    add_components({0, top.first});

    while (!pieces_.empty()) {
      const Indices piece = pieces_.back();
      pieces_.pop_back();
      if (cut(piece) > largest_separator) return std::nullopt;
      group.spend(piece.size());
    }
    result_.first.push_back(inner_);
    std::ranges::sort(result_.first);
    return std::move(result_);
  }

  std::optional<Dissection> run_once(double share, Index largest_separator, Group& group) {
    const Index count = set_hubs_aside().first;
    // The levels of all connected pieces in a row, each from its far end. Any of them separates.
    sort_by_components({0, count});
    group.spend(count);
    ++stamp_;
    std::vector<Index> ends{0};
    for (Index at = count - 1; at >= 0; at = count - 1 - ends.back()) {
      search(result_.order[at], ends.back());
      ends.insert(ends.end(), level_ends_.begin(), level_ends_.end());
      ends.push_back(ends.back());  // two pieces need nothing between them
    }
    group.spend(count);
    // The teams wait for the larger side, so a level has to be much smaller to be worth a step
    // away from the balance.
    constexpr double imbalance_weight = 5;
    Indices best{0, count};
    double least_cost = infinity;
    for (std::size_t level = 1; level < ends.size(); ++level) {
      const Indices cut{ends[level - 1], ends[level]};
      const double load = std::max(cut.first / share, (count - cut.last) / (1 - share)) / count;
      const double cost =
          (cut.size() + std::sqrt(count) / 4) * std::pow(std::max(load, 1.0), imbalance_weight);
      if (load <= 2 * largest_side && cost < least_cost)
        std::tie(best, least_cost) = std::pair{cut, cost};
    }
    if (best.size() + (inner_ - count) > largest_separator) return std::nullopt;
    // The two sides keep the graph's own order, in which they are read far faster.
    constexpr Index on_first_side = 0;
    for (Index at = 0; at < best.first; ++at) mark_[queue_[at]] = on_first_side;
    Index* separator = result_.order.data() + count - best.size();
    for (const Index at : best) mark_[*separator++ = queue_[at]] = placed;
    std::array<Index, 2> next{0, best.first};
    for (Index v = 0; v < inner_; ++v) {
      if (mark_[v] != placed) result_.order[next[mark_[v] == on_first_side ? 0 : 1]++] = v;
    }
    result_.first = {0, best.first, count - best.size(), inner_};
    return std::move(result_);
  }

 private:
  static constexpr Index placed = std::numeric_limits<Index>::max();

  Indices set_hubs_aside() {
    Scratch<Index>& order = result_.order;
    const double hub_degree =
        hub_factor * std::max(4.0, 1.0 * std::ssize(graph_.adjacent) / inner_);
    const auto hubs = std::stable_partition(order.begin(), order.end(), [&](Index v) {
      return static_cast<double>(graph_.neighbours(v).size()) <= hub_degree;
    });
    const Indices top{static_cast<Index>(hubs - order.begin()), inner_};
    make_group(top);
    return top;
  }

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
        if (constexpr Index lead = 8; next + 2 * lead < end) {
          __builtin_prefetch(&graph_.first[queue[next + 2 * lead]]);
          __builtin_prefetch(graph_.neighbours(queue[next + lead]).data());
        }
        for (const Index v : graph_.neighbours(queue[next])) {
          queue[end] = v;  // without a branch, which would be mispredicted half of the time
          end += static_cast<Index>(mark[v] < stamp);
          mark[v] = std::max(mark[v], stamp);
        }
      }
    }
    return end;
  }

  // Sorts the range by its connected pieces, and returns where each ends within it. The last vertex
  // of each is far from its first.
  std::vector<Index> sort_by_components(Indices range) {
    Scratch<Index>& order = result_.order;
    ++stamp_;
    std::vector<Index> ends;
    for (const Index at : range) {
      if (mark_[order[at]] < stamp_)
        ends.push_back(search(order[at], ends.empty() ? 0 : ends.back()));
    }
    std::copy_n(queue_.begin(), range.size(), order.begin() + range.first);
    return ends;
  }

  void add_components(Indices range) {
    Index begin = range.first;
    for (const Index end : sort_by_components(range))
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
  Index inner_;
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

UndirectedGraph subgraph(const UndirectedGraph& graph, std::span<const Index> inner,
                         std::span<const Index> outer, std::vector<Index>& touched) {
  constexpr Index unread = -1;
  Scratch<Index> number(graph.vertices());
  UndirectedGraph part;
  part.first.resize(inner.size() + 1);
  auto count = Index{0};
  for (const Index v : inner) {
    part.first[count + 1] = part.first[count] + std::ssize(graph.neighbours(v));
    number[v] = count++;
  }
  // Outer vertices are numbered once it is known which of them are read.
  for (Index place = 0; const Index v : outer) number[v] = ~place++;
  std::vector<Index> outer_number(outer.size(), unread);
  std::vector<Index*> outward;
  part.adjacent.resize(part.first.back());
  Index* edge = part.adjacent.data();
  for (const Index v : inner) {
    for (const Index next : graph.neighbours(v)) {
      *edge = number[next];
      if (*edge < 0) outward.push_back(edge);
      ++edge;
    }
  }
  for (const Index* place : outward) outer_number[~*place] = 0;
  for (Index place = 0; place < std::ssize(outer); ++place) {
    if (outer_number[place] == unread) continue;
    outer_number[place] = count++;
    touched.push_back(place);
  }
  for (Index* place : outward) *place = outer_number[~*place];
  part.first.resize(count + std::size_t{1}, std::ssize(part.adjacent));
  return part;
}

std::optional<Dissection> dissect(const UndirectedGraph& graph, Index inner,
                                  Index largest_separator, Group& group) {
  return Dissector(graph, inner).run(largest_separator, group);
}

std::optional<Dissection> bisect(const UndirectedGraph& graph, Index inner, double share,
                                 Index largest_separator, Group& group) {
  return Dissector(graph, inner).run_once(share, largest_separator, group);
}

}  // namespace dist::markov
