#pragma once

#include <string>

#include "markov/check/distribution.hpp"
#include "markov/service/model.hpp"

namespace dist::problem {

// Collective. What the settings ask of this model, with states found by their labels and any policy
// read from its file. The result refers to `instance`.
markov::Request request_for(Comm& comm, const Settings& settings, const Instance& instance);

// Collective. Returns these values of the block's states, unless one is not finite.
std::vector<double> finite_values(Comm& comm, const Instance& instance, std::vector<double> values,
                                  const std::string& source);

// A policy whose faults are told in the model's labels. The result refers to `instance`.
markov::GivenPolicy given_policy(const Instance& instance, std::vector<Index> actions,
                                 std::int64_t stages, const std::string& source);

// "minimum discounted cost (discount 0.99)"
std::string describe(const markov::Request& request, markov::Sense natural);

// Rounded up, so that it is still a bound.
std::string shown_bound(double bound);

// Collective. Why a solution is no answer, with a remedy; empty if it is one, or was interrupted.
std::string explain_shortfall(Comm& comm, const Instance& instance,
                              const markov::Solution& solution, bool can_resume);
std::string explain_shortfall(const markov::Distribution& distribution);

// Collective. The policy of the settings.
markov::GivenPolicy given_policy(Comm& comm, const Settings& settings, const Instance& instance);
// Throws on all ranks alike unless the states that the policy reaches are defined.
void require_start_for_reached(const markov::Request& request);

}  // namespace dist::problem
