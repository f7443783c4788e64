#pragma once

#include <cmath>

#include "markov/solve/iterate.hpp"

namespace dist::markov {

// How narrow a residual the evaluation of a policy should leave. Policy iteration is Newton's
// method, and these are its forcing terms (Dembo, Eisenstat and Steihaug, 1982).
struct Forcing {
  static constexpr double least_share = 0.01;

  double most_share = 0.1;         // of the residual
  double least_width = infinity;   // of the residuals so far, if the method keeps track
  double least_cap = least_share;  // the share of the residual down to which that one counts
  bool was_reached = true;         // by the last evaluation

  double tolerance(const Residual& residual, double wanted) const {
    // While many states still change their action, precise values of this policy are wasted. Few
    // changes after an evaluation that stopped early say nothing.
    const double unsettled = was_reached ? std::sqrt(residual.switched) : 1.0;
    const double share = std::min(most_share, std::max(unsettled, least_share));
    // A state caught in an expensive cycle has a huge residual. Cap it, or it would loosen the
    // tolerance for every state.
    const double width = residual.change.width();
    const double tolerance = share * std::clamp(least_width, least_cap * width, width);
    // Near the end, a little further is cheaper than another iteration.
    return tolerance < 4 * wanted ? std::min(0.8 * wanted, width / 2) : tolerance;
  }
};

}  // namespace dist::markov
