#pragma once

#include "markov/solve/types.hpp"
#include "runner/record/checkpoint.hpp"

namespace dist::jobs {

// Each rank adds its part, which must outlive `data`.
void add_unfinished(const Comm& comm, record::CheckpointData& data, const markov::Unfinished& work);
// An even share of the states; empty if the checkpoint has none.
markov::Unfinished read_unfinished(const Comm& comm, const record::Checkpoint& checkpoint);

markov::Snapshot read_snapshot(const Comm& comm, const record::Checkpoint& checkpoint, Range block);

}  // namespace dist::jobs
