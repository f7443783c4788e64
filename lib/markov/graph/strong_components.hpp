#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "parallel/layout/group.hpp"

namespace dist::markov {

// The strongly connected components of a graph, in reverse topological order: an edge that leaves a
// component leads to an earlier one.
struct StrongComponents {
  std::vector<std::int32_t> component;  // for each vertex
  std::vector<std::int32_t> vertices;   // by component; within one, in the search's postorder
  std::vector<std::int32_t> first{0};   // in `vertices`, for each component and one past the last

  std::int32_t count() const { return static_cast<std::int32_t>(first.size()) - 1; }
  std::span<const std::int32_t> members(std::int32_t c) const {
    return std::span{vertices}.subspan(first[c], first[c + 1] - first[c]);
  }
};

// Tarjan's algorithm without recursion, on one rank. successors(v) is called again whenever the
// search returns to v, and gives anything with size() and [], such as a span. Successors outside
// 0, ..., count - 1 are ignored. The work is spent on `group`, which may stop it.
template <class Successors>
StrongComponents strong_components(std::int32_t count, const Successors& successors,
                                   Group* group = nullptr) {
  constexpr std::int32_t unvisited = 0, edges_a_report = 1 << 16;
  struct Frame {
    std::int32_t vertex;
    std::int32_t height;  // of the stack, once the vertex was on it
    std::size_t edge;
  };
  StrongComponents found;
  found.vertices.reserve(count);
  // An open vertex holds the least height that it is known to reach, and a finished one holds
  // -1 - its component, so one array serves for all (after Pearce, 2016).
  std::vector<std::int32_t>& low = found.component;
  low.assign(count, unvisited);
  std::vector<std::int32_t> open;  // left by the search, but in no component yet
  std::int32_t height = 0;         // of Tarjan's stack: those, and the vertices of the path
  std::vector<Frame> path;
  const auto enter = [&](std::int32_t vertex) {
    low[vertex] = ++height;
    path.push_back({vertex, low[vertex], 0});
  };

  std::int64_t edges = 0;
  for (std::int32_t root = 0; root < count; ++root) {
    if (low[root] == unvisited) enter(root);
    while (!path.empty()) {
      Frame& frame = path.back();
      const auto& next = successors(frame.vertex);
      for (; frame.edge < next.size(); ++frame.edge) {
        if (++edges % edges_a_report == 0 && group != nullptr) group->spend(edges_a_report / 4);
        const auto to = static_cast<std::int32_t>(next[frame.edge]);
        if (to < 0 || to >= count) continue;
        if (low[to] == unvisited) break;
        if (low[to] > 0) low[frame.vertex] = std::min(low[frame.vertex], low[to]);
      }
      if (frame.edge < next.size()) {
        enter(static_cast<std::int32_t>(next[frame.edge]));
        continue;
      }
      open.push_back(frame.vertex);
      if (low[frame.vertex] == frame.height) {
        const auto members = open.end() - (height - frame.height + 1);
        for (auto member = members; member != open.end(); ++member) {
          low[*member] = -1 - found.count();
          found.vertices.push_back(*member);
        }
        open.erase(members, open.end());
        height = frame.height - 1;
        found.first.push_back(static_cast<std::int32_t>(found.vertices.size()));
      }
      path.pop_back();
    }
  }
  for (std::int32_t& entry : low) entry = -1 - entry;
  return found;
}

}  // namespace dist::markov
