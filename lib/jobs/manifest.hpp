#pragma once

// What a run is made from, and whether --resume may go on with it.

#include <string>

#include "jobs/setup.hpp"
#include "record/folder.hpp"

namespace dist::jobs {

record::Value typed_value(const config::Option& option, const config::Words& words);
// Every key that config.toml could hold, null where unset.
record::Value settings_of(const config::Schema& schema);

// Collective. The key, path, size and checksum of each input file.
record::Value fingerprint_inputs(Comm& comm, const config::Schema& schema);

record::Value make_manifest(const Comm& comm, const Setup& setup, const Arguments& arguments,
                            const record::Value& inputs, const record::Value& earlier_manifest);

// Throws an InputError if a key that defines the problem differs from `earlier_settings`. Input
// paths may differ: their contents are compared instead. Says whether all of the job's keys are
// as they were.
bool require_same_problem(const config::Schema& schema, const record::Value& earlier_settings,
                          const std::string& folder);
void require_same_inputs(const record::Value& inputs, const record::RunFolder& earlier);

// Whether the run came to its answer, or to the end of its iterations.
bool has_finished(const record::RunFolder& run);
// Whether its input was refused at the first attempt, so that it holds nothing to keep.
bool is_stillborn(const record::RunFolder& run);

// `seconds` is as Recorder::seconds() gives it.
record::Value make_summary(const record::Value& manifest, const Outcome& outcome,
                           const record::Value& seconds, const record::Value& peak_memory);
// How long the run had taken when it last said so.
record::Value seconds_so_far(const record::RunFolder& run);

}  // namespace dist::jobs
