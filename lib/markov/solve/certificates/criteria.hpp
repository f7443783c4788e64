#pragma once

#include "markov/solve/session.hpp"

namespace dist::vi {

// Collective. Each sets up its criterion's Rule, and runs the loop with it.
Solution solve_discounted(Session& session, graph::Subdomain domain);
Solution solve_total(Session& session, graph::Subdomain domain);
Solution solve_average(Session& session, graph::Subdomain domain);
Solution solve_finite(Session& session, graph::Subdomain domain);

}  // namespace dist::vi
