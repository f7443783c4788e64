#pragma once

// manifest.json: what a run is made from.

#include "runner/run/inputs.hpp"
#include "runner/run/plan.hpp"

namespace dist::run {

// Collective. The key, path, size and checksum of each input file. `earlier` is the run that this
// one goes on with; see sort_files.
RunFiles fingerprint_inputs(Comm& comm, const RunPlan& plan, const record::RunFolder& earlier);

record::Value make_manifest(const Comm& comm, const RunPlan& plan, const RunFiles& files,
                            const record::Value& earlier_manifest);

}  // namespace dist::run
