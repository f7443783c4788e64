#pragma once

#include "markov/solve/session.hpp"

namespace dist::markov {

// Collective. Each sets up its criterion's Rule, and runs the loop with it.
Solution solve_discounted(Session& session, const Block& block);
Solution solve_logit(Session& session, const Block& block);
Solution solve_total(Session& session, const Block& block);
Solution solve_average(Session& session, const Block& block);
Solution solve_finite(Session& session, const Block& block);

}  // namespace dist::markov
