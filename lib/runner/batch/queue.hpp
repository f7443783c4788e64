#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runner/batch/script.hpp"
#include "runner/run/submission.hpp"

namespace dist::batch {

// Submits each job of the batch, whose script is in the file `script`, and reports its id as soon
// as there is one. Throws a RunError with sbatch's own words.
void submit(const Batch& batch, const std::string& script,
            const std::function<void(const BatchJob&, const run::SlurmJob&)>& on_submitted);

struct QueuedJob {
  std::string id;            // "41", or "41_7" for a task of an array
  std::optional<int> index;  // in its array
  bool waiting = false;      // as opposed to running
  std::string reason;        // for which it waits
  std::string folder;        // its working directory
};

// Whether a slurm.conf is in sight for the SLURM program at this path. If not, the program may
// still find one, or a controller through DNS, but can also search long and in vain.
bool has_slurm_configuration(const std::string& program);

// Asks SLURM each question once, so that a controller that is down costs one wait.
class Queues {
 public:
  struct Answer {
    std::vector<QueuedJob> jobs;
    std::string obstacle;  // why there is no answer; empty if there is one
  };

  // The jobs of this user, and of the folder's owner. The cluster "" is that of this host.
  const Answer& read(const std::string& cluster, const std::string& folder);
  // Empty if SLURM does not say.
  const std::string& local_cluster();

 private:
  std::map<std::vector<std::string>, Answer> answers_;  // by squeue's command line
  std::optional<std::string> local_cluster_;
};

}  // namespace dist::batch
