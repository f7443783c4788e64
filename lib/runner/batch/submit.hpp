#pragma once

// A plan as a batch script, written or submitted.

#include <optional>
#include <string>
#include <vector>

#include "runner/run/plan.hpp"

namespace dist::batch {

// As run::load_experiment, but a folder also stands for the [slurm] keys and the ranks of its last
// script, and for the whole of that script if its run has not begun.
config::Experiment load_batch_experiment(const std::string& path, bool resume,
                                         const std::vector<run::JobType>& types);

// Fills in the [slurm] keys that the experiment leaves open from the site's profile.
config::Experiment with_profile(config::Experiment experiment, const run::JobType& type);

struct Delivery {
  std::optional<std::string> script_path;  // without it or `submit`, the script is printed
  bool submit = false;
  bool dry_run = false;
};

// Checks every run, prepares the folder, and delivers a script for the runs that are neither
// finished nor in the queue.
void deliver_script(const run::Plan& plan, const Delivery& delivery);

}  // namespace dist::batch
