#pragma once

#include "markov/check/multi/generation.hpp"
#include "markov/model/controller.hpp"

namespace dist::markov::multi {

// Collective. One policy with the costs of the mixture, for the states that it reaches. Empty
// unless it is proven to meet the limits within the tolerance, and to earn `value` in the aim that
// has none. The values of its moves are that aim's under the policy.
std::optional<Controller> policy_of(const Block& original, const Flow& flow,
                                    std::span<const Aim> aims, const Mixture& mixture, double value,
                                    const Tolerance& tolerance, SolverContext& context);

}  // namespace dist::markov::multi
