#pragma once

#include "markov/model/block.hpp"
#include "markov/solve/types.hpp"

namespace dist::markov {

// The average criterion where states may have different gains, as costs.
struct SeveralGains {
  Stop stop = Stop::converged;
  double error_bound = 0, target = 0;
  std::optional<double> shared;  // the gain of all states, if the target allows one
  std::vector<double> gains, bias;
  std::vector<Index> actions;
};

// Collective. The block must list its rows. `target_for` gives the bound that will do, from the
// largest |gain| and the bound at hand. Empty if a part of the model met the cap on iterations.
std::optional<SeveralGains> solve_several_gains(
    const Block& block, const Options& options,
    const std::function<double(double gain, double bound)>& target_for);

// Collective. Whether a policy can stay for ever in more than one place.
bool has_several_end_components(const Block& block,
                                const std::function<bool(Index state, Index row)>& may_take);

}  // namespace dist::markov
