#include <numeric>

#include "base/random.hpp"
#include "markov/graph/downwind_order.hpp"
#include "markov/graph/end_components.hpp"
#include "markov/graph/strong_components.hpp"
#include "markov/model/subdomain.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

namespace dist::markov::testing {
namespace {

using Lists = std::vector<std::vector<Index>>;

// Each list ascends.
Lists random_lists(Random& random, Index count, std::int64_t most_edges) {
  Lists lists(count);
  for (std::vector<Index>& list : lists) {
    for (auto k = random.below(most_edges); k >= 0; --k) list.push_back(random.below(count));
    std::ranges::sort(list);
    list.erase(std::unique(list.begin(), list.end()), list.end());
  }
  return lists;
}

// Warshall's closure: whether a path, perhaps empty, leads from one vertex to another.
std::vector<std::vector<bool>> paths_of(const Lists& lists) {
  const std::size_t n = lists.size();
  std::vector<std::vector<bool>> path(n, std::vector<bool>(n));
  for (std::size_t v = 0; v < n; ++v) {
    path[v][v] = true;
    for (const Index to : lists[v]) path[v][to] = true;
  }
  for (std::size_t via = 0; via < n; ++via) {
    for (std::size_t from = 0; from < n; ++from) {
      for (std::size_t to = 0; path[from][via] && to < n; ++to) {
        if (path[via][to]) path[from][to] = true;
      }
    }
  }
  return path;
}

// Action a of state s steps to actions[a][s], at no cost.
Model block_of_actions(const std::vector<Lists>& actions, const Comm& comm) {
  const Range own = block_of(std::ssize(actions[0]), comm.rank(), comm.size());
  Model model{static_cast<Index>(actions[0].size()), static_cast<Index>(own.begin)};
  for (auto state = own.begin; state < own.end; ++state) {
    for (Index action = 0; action < std::ssize(actions); ++action) {
      const std::vector<Index>& list = actions[action][state];
      for (const Index next : list) model.add_transition(next, 1.0 / std::ssize(list));
      model.end_row(action, 0);
    }
    model.end_state();
  }
  return model;
}

template <class Body>
auto joined_over(int ranks, const Body& body) {
  auto parts = run_ranks(ranks, body, {.strict = true});
  for (std::size_t rank = 1; rank < parts.size(); ++rank) {
    parts[0].insert(parts[0].end(), parts[rank].begin(), parts[rank].end());
  }
  return parts[0];
}

// The edges that do not lead to an earlier vertex of the downwind order.
int edges_against_order(const Lists& lists) {
  std::vector<Index> first{0}, target;
  for (const std::vector<Index>& list : lists) {
    target.insert(target.end(), list.begin(), list.end());
    first.push_back(static_cast<Index>(target.size()));
  }
  const Scratch<Index> order = downwind_order({0, first, target, std::vector(target.size(), 1.0)});
  std::vector<bool> placed(lists.size());
  int against = 0;
  for (const Index vertex : order) {
    placed[vertex] = true;
    for (const Index to : lists[vertex]) against += static_cast<int>(!placed[to]);
  }
  REQUIRE(order.size() == lists.size());
  REQUIRE(std::ranges::count(placed, false) == 0);
  return against;
}

}  // namespace

TEST_CASE("strong components are the sets that reach each other, with successors first") {
  Random random(GENERATE(range(0, 40)));
  const Lists lists = random_lists(random, 30, 2);
  const auto path = paths_of(lists);
  const StrongComponents found = strong_components(30, [&](Index v) -> auto& { return lists[v]; });
  int faults = 0;
  for (Index a = 0; a < 30; ++a) {
    faults += std::ranges::count(found.members(found.component[a]), a) != 1;
    for (Index b = 0; b < 30; ++b) {
      faults += (found.component[a] == found.component[b]) != (path[a][b] && path[b][a]);
      faults += path[a][b] && found.component[a] < found.component[b];
    }
  }
  CHECK(faults == 0);
}

TEST_CASE("the downwind order follows a chain or a ring, however they are numbered") {
  constexpr Index count = 3001, stride = 1237;
  const bool ring = GENERATE(false, true);
  Random random(5);
  Lists lists(count);
  for (Index v = ring ? 0 : 5; v < count; ++v) {
    for (int k = 0; k < 3; ++k) {
      lists[v * stride % count].push_back((v + count - 1 - random.below(5)) * stride % count);
    }
  }
  CHECK(edges_against_order(lists) <= (ring ? 30 : 0));
}

TEST_CASE("searches over ranks find what the closure of the graph holds") {
  const int seed = GENERATE(range(0, 24));
  const int ranks = std::array{1, 2, 3, 7, 13, 5}[seed % 6];
  Random random(seed);
  const Lists lists = random_lists(random, 40, 2);
  const auto path = paths_of(lists);
  const auto label = [](std::int64_t state) { return static_cast<double>(state * 7 % 40); };

  std::vector<std::array<double, 4>> expected;
  for (Index s = 0; s < 40; ++s) {
    double after = 40, before = 40;
    for (Index other = 0; other < 40; ++other) {
      if (path[s][other]) after = std::min(after, label(other));
      if (path[other][s]) before = std::min(before, label(other));
    }
    expected.push_back({after, before, path[s][0] ? 1.0 : 0.0, path[s][0] ? 1.0 : 0.0});
  }
  CHECK(expected == joined_over(ranks, [&](Comm& comm) {
          Group group(comm);
          const Subdomain block(
              group, block_of_actions({lists}, comm),
              seed % 2 == 0 && seed < 6 ? Numbering::ghosts_last : Numbering::ascending,
              static_cast<ExchangeKind>(seed / 6));
          const BackwardSearch search(block, distinct_transitions(block));
          std::vector<double> labels;
          for (const Index s : block.all_states()) labels.push_back(label(block.first_state + s));
          const std::vector<double> after = search.least_reached(labels),
                                    before = search.least_reaching(labels);
          const auto reached = search.reaches([&](Index s) { return block.first_state + s == 0; });
          Levels levels(block);
          search.breadth_first(std::vector<Index>(comm.rank() == 0 ? 1 : 0, 0), levels);

          std::vector<std::array<double, 4>> found;
          for (const Index s : block.all_states()) {
            found.push_back({after[block.slot_of(s)], before[block.slot_of(s)],
                             reached[s] ? 1.0 : 0.0, levels.has(s) ? 1.0 : 0.0});
          }
          return found;
        }));
}

TEST_CASE("end components are those that removing leaving rows one at a time finds") {
  const int seed = GENERATE(range(0, 30));
  Random random(seed);
  constexpr Index count = 20;
  const std::vector<Lists> actions{random_lists(random, count, 1), random_lists(random, count, 2)};

  std::vector<Lists> kept = actions;
  std::vector<std::vector<bool>> path;
  for (bool removed = true; std::exchange(removed, false);) {
    Lists all = kept[0];
    for (Index s = 0; s < count; ++s)
      all[s].insert(all[s].end(), kept[1][s].begin(), kept[1][s].end());
    path = paths_of(all);
    for (Lists& lists : kept) {
      for (Index s = 0; s < count; ++s) {
        if (std::ranges::all_of(lists[s], [&](Index to) { return path[to][s]; })) continue;
        lists[s].clear();
        removed = true;
      }
    }
  }

  const std::vector<Index> leader = joined_over(1 + seed % 4, [&](Comm& comm) {
    Group group(comm);
    return find_end_components(Subdomain(group, block_of_actions(actions, comm)),
                               [](Index) { return true; })
        .leader;
  });
  int faults = 0;
  for (Index a = 0; a < count; ++a) {
    for (Index b = 0; b < a; ++b) {
      faults += (leader[a] != EndComponents::none && leader[a] == leader[b]) != path[a][b];
    }
  }
  CHECK(faults == 0);
}

TEST_CASE("a search stops on every rank when it is asked to") {
  Lists chain(60);
  for (Index v = 0; v < 60; ++v) chain[v] = {std::max(v - 1, 0)};
  CHECK(joined_over(3, [&](Comm& comm) {
          Group group(
              comm,
              [&] { return comm.rank() == 1 ? Demand::checkpoint_and_stop : Demand::carry_on; }, 1);
          const Subdomain block(group, block_of_actions({chain}, comm));
          try {
            BackwardSearch(block).reaches([](Index) { return true; });
          } catch (const AgreedStop&) {
            return std::string("stopped ");
          }
          return std::string("ended ");
        }) == "stopped stopped stopped ");
}

}  // namespace dist::markov::testing
