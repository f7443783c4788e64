#include "jobs/vi/snapshots.hpp"

namespace dist::jobs {

void add_unfinished(const Comm& comm, record::CheckpointData& data,
                    const markov::Unfinished& work) {
  if (work.empty()) return;
  data.add("unfinished", std::span{&work.header, comm.rank() == 0 ? 1U : 0U});
  data.add("unfinished_keys", work.keys);
  data.add("unfinished_values", work.values);
  data.add("unfinished_choices", work.choices);
}

markov::Unfinished read_unfinished(const Comm& comm, const record::Checkpoint& checkpoint) {
  if (!checkpoint.has("unfinished")) return {};
  const auto header = checkpoint.read<markov::Unfinished::Header>("unfinished").at(0);
  const Range states = block_of(checkpoint.columns("unfinished_values"), comm.rank(), comm.size());
  const Range words{states.begin * header.key_words, states.end * header.key_words};
  return {header, checkpoint.read<std::uint64_t>("unfinished_keys", words),
          checkpoint.read<Bounds>("unfinished_values", states),
          checkpoint.read<Index>("unfinished_choices", states)};
}

markov::Snapshot read_snapshot(const Comm& comm, const record::Checkpoint& checkpoint,
                               Range block) {
  if (!checkpoint.has("values")) return {.unfinished = read_unfinished(comm, checkpoint)};
  markov::Snapshot snapshot{checkpoint.scalars()["iterations"].integer(),
                            {checkpoint.rows("values"), checkpoint.read<double>("values", block)}};
  if (checkpoint.has("actions")) snapshot.table.actions = checkpoint.read<Index>("actions", block);
  return snapshot;
}

}  // namespace dist::jobs
