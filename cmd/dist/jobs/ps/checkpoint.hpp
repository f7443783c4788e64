#pragma once

#include "jobs/job.hpp"
#include "learn/server/folds.hpp"

namespace dist::jobs {

// Collective. The weights are in the input's numbering and units, which no rank count changes.
void save_checkpoint(Comm& comm, Context& context, const ps::Progress& progress,
                     const learn::Model& piece, const ps::FoldsDone& folds = {});

// This rank's piece. `blank` gives the model's shape.
ps::Snapshot read_snapshot(const Comm& comm, const record::Checkpoint& checkpoint,
                           learn::Model blank);
ps::FoldsDone read_folds_done(const record::Checkpoint& checkpoint);

}  // namespace dist::jobs
