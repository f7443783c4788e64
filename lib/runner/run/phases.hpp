#pragma once

#include "parallel/comm/comm.hpp"
#include "runner/record/recorder.hpp"

namespace dist::run {

// Collective. If the job has kept a profile, records an event for each of its phases.
void record_phases(Comm& comm, record::Recorder& recorder);

}  // namespace dist::run
