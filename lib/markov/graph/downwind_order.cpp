#include "markov/graph/downwind_order.hpp"

#include <array>
#include <numeric>

#include "markov/graph/strong_components.hpp"

namespace dist::markov {
namespace {

struct LocalTargets {
  std::span<const Index> targets;
  Index first;

  std::size_t size() const { return targets.size(); }
  Index operator[](std::size_t k) const { return targets[k] - first; }
};

// A priority queue with a few priorities, each first in, first out.
class BucketQueue {
 public:
  static constexpr int top = 16;

  void push(Index vertex, int priority) {
    buckets_[priority].push_back(vertex);
    highest_ = std::max(highest_, priority);
  }
  // Returns -1 when it is empty.
  Index pop() {
    for (; highest_ >= 0; --highest_) {
      std::vector<Index>& bucket = buckets_[highest_];
      if (taken_[highest_] < bucket.size()) return bucket[taken_[highest_]++];
      bucket.clear();
      taken_[highest_] = 0;
    }
    return -1;
  }

 private:
  std::array<std::vector<Index>, top + 1> buckets_;
  std::array<std::size_t, top + 1> taken_{};
  int highest_ = -1;
};

}  // namespace

Scratch<Index> downwind_order(const WeightedGraph& graph) {
  const auto count = static_cast<Index>(graph.first_edge.size()) - 1;
  const StrongComponents components = strong_components(count, [&](Index v) {
    const Index begin = graph.first_edge[v];
    return LocalTargets{graph.target.subspan(begin, graph.first_edge[v + 1] - begin), graph.first};
  });
  const auto for_each_inner_edge = [&](Index from, const auto& use) {
    for (Index k = graph.first_edge[from]; k < graph.first_edge[from + 1]; ++k) {
      const Index to = graph.target[k] - graph.first;
      if (to >= 0 && to < count && to != from &&
          components.component[to] == components.component[from]) {
        use(to, graph.weight[k]);
      }
    }
  };

  // The edges within components, reversed, each with its share of its source's weight.
  struct Edge {
    Index from;
    float share;
  };
  struct Vertex {
    Index unplaced = 0;  // successors; negative once the vertex itself is placed
    float share = 0;     // of its weight that leads to placed vertices
  };
  Scratch<Vertex> vertices(count, Vertex{});
  Scratch<Index> first_in(count + std::size_t{2}, 0);
  for (Index from = 0; from < count; ++from) {
    for_each_inner_edge(from, [&](Index to, double) { ++first_in[to + 2]; });
  }
  std::partial_sum(first_in.begin(), first_in.end(), first_in.begin());
  Scratch<Edge> in(first_in.back());
  Scratch<float> inflow(count, 0);
  for (Index from = 0; from < count; ++from) {
    double sum = std::numeric_limits<double>::min();
    for_each_inner_edge(from, [&](Index, double weight) { sum += weight; });
    for_each_inner_edge(from, [&](Index to, double weight) {
      in[first_in[to + 1]++] = {from, static_cast<float>(weight / sum)};
      inflow[to] += static_cast<float>(weight / sum);
      ++vertices[from].unplaced;
    });
  }

  Scratch<Index> order;
  order.reserve(count);
  BucketQueue queue;
  for (Index c = 0; c < components.count(); ++c) {
    // The flow collects where most of it comes in, so the fewest edges run against an order that
    // starts there.
    Index vertex = std::ranges::max(components.members(c), {}, [&](Index v) { return inflow[v]; });
    for (; vertex >= 0; vertex = queue.pop()) {
      if (std::exchange(vertices[vertex].unplaced, -1) < 0) continue;
      order.push_back(vertex);
      for (Index k = first_in[vertex]; k < first_in[vertex + 1]; ++k) {
        Vertex& source = vertices[in[k].from];
        if (source.unplaced < 0) continue;
        source.share += in[k].share;
        const int partial = static_cast<int>(source.share * (BucketQueue::top - 0.5F));
        queue.push(in[k].from, --source.unplaced == 0 ? BucketQueue::top
                                                      : std::min(partial, BucketQueue::top - 1));
      }
    }
  }
  return order;
}

}  // namespace dist::markov
