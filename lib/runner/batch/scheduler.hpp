#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runner/batch/clusters.hpp"
#include "runner/batch/queue.hpp"
#include "runner/record/value.hpp"

namespace dist::batch {

// A point of a sweep, as it stands in sweep.json now.
struct ArrayPlace {
  int index = 0;
  std::string point;  // its folder's name
};

// What SLURM, and its logs, know of the folder that a batch script runs in. Where there is no
// place, the folder holds a single run.
class Scheduler {
 public:
  // `will_submit` makes a queue that cannot be read a RunError, and otherwise it draws a warning.
  // `extra` are the sbatch options of a script that is about to be written.
  Scheduler(std::string folder, Queues& queues, bool will_submit = false,
            const std::vector<std::string>& extra = {});

  bool has_script() const { return !submission_.is_null(); }
  bool was_submitted() const { return !submission_["job_ids"].items().empty() || !logs_.empty(); }

  // A job outside any array is the run itself, or the one that submits a sweep's arrays.
  const QueuedJob* job_for(const std::optional<ArrayPlace>& place,
                           const std::string& known_id = "");

  // Whether job_for may have missed a job, because its queue could not be read.
  bool is_in_doubt() const { return is_in_doubt_; }

  // Why the job ended, from its log; failing that, from the log of the job that submits arrays.
  std::string cause_in_log(const std::optional<ArrayPlace>& place) const;

  // The names of the points that have a job in the queue, or "" for a single run that has.
  std::set<std::string> points_in_queue();

  // The point of each array task so far. A sweep that grows renumbers its points, so this is kept.
  record::Value points_of_tasks();

  // Where a script of this folder, the new one included, may be sent.
  const Clusters& script_clusters() const { return script_clusters_; }

 private:
  std::map<std::string, bool> clusters_to_ask();
  const std::vector<QueuedJob>& queue(bool expects_job);
  bool is_task_of(const std::string& id, const ArrayPlace& place) const;

  std::string folder_;
  Queues& queues_;
  bool will_submit_;
  record::Value submission_;
  Clusters script_clusters_;
  std::vector<std::string> logs_;  // by job id, the latest last
  std::optional<std::vector<QueuedJob>> queue_;
  bool spans_clusters_ = false;
  bool is_in_doubt_ = false;
};

}  // namespace dist::batch
