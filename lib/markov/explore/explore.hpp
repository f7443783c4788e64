#pragma once

#include "markov/explore/system.hpp"
#include "markov/model/subdomain.hpp"

namespace dist::markov {

// A rank's share of the reachable states, at first in the order in which it met them.
struct Space {
  int words = 1;
  Array<Word> states;
  std::vector<Index> initial_states;
  std::unique_ptr<Group> group;
  Subdomain graph;  // with ghosts last, and a reward for each kind of payoff
  ModelSize whole;

  const Word* state(Index index) const { return states.data() + std::int64_t{index} * words; }
};

struct ExploreOptions {
  bool keep_actions = true;
  // Called many times a second, with this rank's count of states. It must not communicate.
  std::function<void(std::int64_t)> on_progress = [](std::int64_t) {};
  Poll poll;  // also of all later work on the space
  // The memory that later steps will need, as a multiple of what exploring keeps. The search is
  // refused as soon as both together no longer fit.
  double later_memory = 1;
  // A search stays on one rank until it has this many states, and a sixty-fourth as many in its
  // frontier. Tests lower it.
  Index least_shared = 8192;
  // All ranks call this when the search has done `first_pause` of work, in visits of a state. It
  // returns the work of the next pause, and may end the search by throwing on all of them.
  std::function<std::int64_t(std::int64_t)> on_pause;
  std::int64_t first_pause = std::numeric_limits<std::int64_t>::max();
};

// Collective. Each rank searches its own states breadth first. A small or narrow model is left to
// rank 0. Whatever is thrown on one rank leaves all of them as an AgreedError.
Space explore(Comm& comm, System& system, const ExploreOptions& options = {});

}  // namespace dist::markov
