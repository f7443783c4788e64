#include "markov/solve/linear/aggregation.hpp"

#include <numeric>

#include "parallel/collective/scan.hpp"

namespace dist::linear {
namespace {

// An entry is strong if it has this share of its row's largest weight (Ruge and Stueben, 1987).
constexpr double strong_share = 0.25;
// A row whose leak is this share of its diagonal needs no coarse level (Notay, 2010).
constexpr double leaky_share = 0.2;
// Coarsening by 4 keeps a W-cycle, which visits each level twice, at twice the finest level's cost.
constexpr Index core_size = 4;

constexpr Index unassigned = -1, left_out = -2;

// Whether row `from` has an entry in this slot. That of a hub says nothing, and is not searched.
bool leads_to(const System& system, Index from, Index slot) {
  constexpr Index longest_row = 64;
  const auto [first, last] = system.entries_of(from);
  return last - first <= longest_row &&
         std::count(system.column.begin() + first, system.column.begin() + last, slot) > 0;
}

}  // namespace

Aggregates aggregate(const System& system, Slots slots, bool prefers_mutual) {
  const Index rows = system.rows();
  Aggregates result{.of_row = Scratch<Index>(rows)};
  Scratch<Index>& of_row = result.of_row;
  // The row sums of a transposed chain have either sign, and say nothing of how fast errors fade.
  const bool sums_are_leaks = std::ranges::none_of(system.leak, [](double x) { return x < 0; });
  Scratch<double> strong(rows);  // the least weight that is strong in each row
  for (Index row = 0; row < rows; ++row) {
    double largest = 0, sum = system.leak[row];
    for (const Index k : system.entries_of(row)) {
      largest = std::max(largest, system.weight[k]);
      sum += system.weight[k];
    }
    strong[row] = strong_share * largest;
    const bool is_leaky = sums_are_leaks ? system.leak[row] >= leaky_share * sum : largest == 0;
    of_row[row] = is_leaky ? left_out : unassigned;
  }
  const auto for_each_strong = [&](Index row, const auto& use) {
    for (const Index k : system.entries_of(row)) {
      const auto to = static_cast<std::uint32_t>(system.column[k] - slots.first_own);
      if (to < static_cast<std::uint32_t>(rows) && system.weight[k] >= strong[row]) {
        use(static_cast<Index>(to), system.weight[k]);
      }
    }
  };
  const auto for_each_link = [&](Index row, const auto& use) {
    const auto is_mutual = [&](Index to) { return leads_to(system, to, slots.first_own + row); };
    int majority = 0;
    if (prefers_mutual)
      for_each_strong(row, [&](Index to, double) { majority += is_mutual(to) ? 1 : -1; });
    for_each_strong(row, [&](Index to, double weight) {
      if (!prefers_mutual || majority < 0 || is_mutual(to)) use(to, weight);
    });
  };

  struct Candidate {
    Index row;
    double weight;  // from the aggregate so far
  };
  std::vector<Candidate> candidates;
  std::vector<Index> sizes;
  Scratch<std::uint8_t> is_core(rows, 0);
  for (Index root = rows - 1; root >= 0; --root) {
    if (of_row[root] != unassigned) continue;
    // Grow along the strongest links. A link must be strong at both ends, or a row that rarely
    // moves would tie together neighbours that have nothing in common.
    candidates.clear();
    Index size = 0;
    for (Index member = root;;) {
      of_row[member] = result.count;
      is_core[member] = 1;
      if (++size == core_size) break;
      for_each_link(member, [&](Index to, double weight) {
        if (of_row[to] != unassigned || weight < strong[to]) return;
        const auto known = std::ranges::find(candidates, to, &Candidate::row);
        if (known != candidates.end()) {
          known->weight += weight;
        } else if (std::ssize(candidates) < 4 * core_size) {
          candidates.push_back({to, weight});
        }
      });
      const auto best = std::ranges::max_element(candidates, {}, &Candidate::weight);
      if (best == candidates.end() || best->weight == 0) break;
      member = best->row;
      best->weight = 0;
    }

    // A row that is left alone joins a neighbour. Only a core row takes it in, or aggregates would
    // grow along a chain without end.
    Candidate host{unassigned, 0};
    if (size == 1) {
      for_each_link(root, [&](Index to, double weight) {
        if (is_core[to] != 0 && weight >= strong[to] && weight > host.weight) host = {to, weight};
      });
    }
    if (host.row == unassigned) {
      sizes.push_back(size);
      ++result.count;
    } else {
      of_row[root] = of_row[host.row];
      is_core[root] = static_cast<std::uint8_t>(++sizes[of_row[root]] < core_size);
    }
  }
  // The coarse rows keep the direction of the fine ones.
  for (Index& number : of_row) number = number < 0 ? result.count : result.count - 1 - number;
  return result;
}

System coarsen(const System& system, const Aggregates& aggregates, Layout& layout) {
  const Index count = aggregates.count, rows = system.rows();
  const Slots slots = layout.slots();
  Comm& comm = layout.group().comm();
  const Index first = exscan(comm, count, Sum{}, 0);
  Scratch<double> remote_number(comm.size() > 1 ? slots.count : 0);
  for (const Index row : layout.boundary()) {
    const Index own = aggregates.of_row[row];
    remote_number[slots.first_own + row] = own < count ? first + own : left_out;
  }
  layout.share(remote_number);

  Scratch<Index> first_member(count + std::size_t{3}, 0), members(rows);
  for (const Index own : aggregates.of_row) ++first_member[own + 2];
  std::partial_sum(first_member.begin(), first_member.end(), first_member.begin());
  for (Index row = 0; row < rows; ++row) members[first_member[aggregates.of_row[row] + 1]++] = row;

  System coarse;
  coarse.reserve(count, system.entries());
  Scratch<Index> entry_of(count, -1);  // the latest entry in each of this rank's coarse columns
  std::vector<std::pair<Index, double>> remote;
  for (Index own = 0; own < count; ++own) {
    const Index first_entry = coarse.entries();
    double leak = 0;
    for (const Index m : Indices{first_member[own], first_member[own + 1]}) {
      leak += system.leak[members[m]];
      for (const Index k : system.entries_of(members[m])) {
        const Index row = system.column[k] - slots.first_own;
        const double weight = system.weight[k];
        if (row < 0 || row >= rows) {
          remote.emplace_back(static_cast<Index>(remote_number[system.column[k]]), weight);
        } else if (const Index to = aggregates.of_row[row]; to == count) {
          leak += weight;
        } else if (entry_of[to] >= first_entry) {
          coarse.weight[entry_of[to]] += weight;
        } else if (to != own) {
          entry_of[to] = coarse.entries();
          coarse.add(first + to, weight);
        }
      }
    }
    std::ranges::sort(remote);
    for (std::size_t i = 0; i < remote.size(); ++i) {
      if (remote[i].first == left_out) {
        leak += remote[i].second;
      } else if (i > 0 && remote[i].first == remote[i - 1].first) {
        coarse.weight.back() += remote[i].second;
      } else {
        coarse.add(remote[i].first, remote[i].second);
      }
    }
    remote.clear();
    coarse.end_row(leak);
  }
  return coarse;
}

}  // namespace dist::linear
