#pragma once

// What a job needs from the run layer.

#include "runner/run/job.hpp"

namespace dist::jobs {

using run::Context;
using run::Job;
using run::JobType;
using run::Outcome;
using run::Phase;
using run::RunOptions;
using run::TransportKind;

}  // namespace dist::jobs
