#pragma once

// A folder's slurm.json: what `dist slurm` was last asked for there, and the jobs it submitted.

#include <string>

#include "jobs/setup.hpp"

namespace dist::jobs {

// The new content for the folder's file, with the job ids that it had.
record::Value describe_submission(const Request& request, const std::string& folder);

// As read_operand, but a folder also stands for its last script's [slurm] keys and ranks, and for
// the whole of that script if its run has not begun.
config::Experiment read_operand_for_slurm(const Arguments& arguments);

// A job may still be waiting to run in such a folder, however empty that is.
bool was_submitted(const std::string& folder);
void require_not_submitted(const std::string& folder);
// Refuses a single run that is another problem than the one submitted to the folder.
void require_submitted_problem(const Setup& setup, const std::string& folder);

}  // namespace dist::jobs
