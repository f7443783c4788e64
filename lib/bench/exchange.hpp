#pragma once

#include <vector>

#include "bench/sampler.hpp"

namespace dist::bench {

// Collective. One exchange_pairwise of `bytes` from each rank, acknowledgements included.
Measurement time_hypercube(Comm& comm, std::size_t bytes, int destinations, double seconds);

struct Link {
  int low = 0;
  int high = 0;
  bool within_node = false;
};

// Every pair of ranks: (0, 1), (0, 2), ..., (1, 2), ...
std::vector<Link> all_links(const Comm& comm);

// Collective. The two ends of each link in turn send each other `bytes` at once, while the other
// ranks wait. In the order of all_links.
std::vector<Measurement> time_all_pairs(Comm& comm, std::size_t bytes, double seconds);

// How many times the usual one of its kind each link's time is. Links within a node are one kind,
// and links between nodes the other; a kind with under three links has nothing usual, and gets 1.
std::vector<double> slowdowns(std::span<const Link> links, std::span<const double> seconds);

// From this slowdown on, a link is an outlier.
inline constexpr double outlier_slowdown = 2;

}  // namespace dist::bench
