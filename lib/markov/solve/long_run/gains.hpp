#pragma once

#include "markov/solve/long_run/classes.hpp"
#include "markov/solve/long_run/question.hpp"

namespace dist::markov {

struct ClassGains {
  std::vector<Bounds> gains;  // for each class: the best of a policy that stays in it
  std::vector<Index> policy;  // for each state of a class: a row that earns the worse end
};

// Collective. It may overwrite the values of the equations.
ClassGains find_class_gains(const LongRun& question, const Classes& classes,
                            SolverContext& context);

}  // namespace dist::markov
