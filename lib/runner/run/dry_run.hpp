#pragma once

#include <string>

#include "runner/run/plan.hpp"

namespace dist::run {

// Collective. Checks every run, its inputs and its folder, and writes nothing. Gives what to print.
std::string dry_run(Comm& comm, const Plan& plan);

}  // namespace dist::run
