#pragma once

// summary.json, and what the user is told of a run's end.

#include <string>

#include "runner/record/folder.hpp"
#include "runner/run/job.hpp"

namespace dist::run {

// How a run or a sweep ended. The texts are on rank 0 only.
struct Ending {
  ExitStatus status = ExitStatus::done;
  std::string output;   // for standard output
  std::string message;  // for standard error
};

// `seconds` is as Recorder::seconds() gives it.
record::Value make_summary(const record::Value& manifest, const Outcome& outcome,
                           const record::Value& seconds, const record::Value& peak_memory);
// Null if the run has not ended.
record::Value read_summary(const std::string& folder);
// A failed run keeps its own cause, even if the disk is too full to record it.
void write_summary(const std::string& folder, const record::Value& summary);
// For a run whose ranks are gone: writes the summary that they could not.
void record_failure(const std::string& folder, ExitStatus status, const std::string& reason);

// How long the run had taken when it last said so.
record::Value seconds_so_far(const record::RunFolder& run);
// Whether the run came to its answer, or to the end of its iterations.
bool has_finished(const record::RunFolder& run);
// Whether its input was refused at the first attempt, so that it holds nothing to keep.
bool never_started(const record::RunFolder& run);

// What to tell the user of a run that a signal stopped.
std::string how_to_resume(const std::string& job, const std::string& folder);

}  // namespace dist::run
