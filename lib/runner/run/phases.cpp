#include "runner/run/phases.hpp"

#include "parallel/collective/agree.hpp"
#include "parallel/collective/allgather.hpp"

namespace dist::run {

void record_phases(Comm& comm, record::Recorder& recorder) {
  if (comm.profile() == nullptr) return;
  const std::vector<Profile::Tallies> ranks = allgather(comm, comm.profile()->tallies());
  on_first_rank(comm, [&] {
    for (std::size_t phase = 0; phase < Profile::names.size(); ++phase) {
      Profile::Tally sum;
      double busiest = 0;
      for (const Profile::Tallies& rank : ranks) {
        const Profile::Tally& one = rank[phase];
        sum = {sum.seconds + one.seconds, sum.waiting_seconds + one.waiting_seconds,
               sum.bytes + one.bytes, sum.messages + one.messages};
        busiest = std::max(busiest, one.seconds - one.waiting_seconds);
      }
      const double busy = (sum.seconds - sum.waiting_seconds) / comm.size();
      if (!(busy > 0)) continue;
      recorder.event("phase",
                     record::Value::object({{"name", Profile::names[phase]},
                                            {"seconds", sum.seconds / comm.size()},
                                            {"waiting_seconds", sum.waiting_seconds / comm.size()},
                                            {"imbalance", busiest / busy},
                                            {"bytes", sum.bytes},
                                            {"messages", sum.messages}}));
    }
  });
}

}  // namespace dist::run
