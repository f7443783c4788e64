#pragma once

#include <any>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/control.hpp"
#include "base/stopwatch.hpp"
#include "parallel/comm/comm.hpp"
#include "runner/record/checkpoint.hpp"
#include "runner/record/recorder.hpp"

namespace dist::run {

enum class TransportKind { mpi, threads };

// The [run] table, and the experiment's name.
struct RunOptions {
  std::string name;
  int ranks = 1;
  TransportKind transport = TransportKind::mpi;
  std::string out;
  std::uint64_t seed = 1;
  double checkpoint_every = 600;  // seconds; 0 for never
};

using record::Phase;

// What a running job has besides its Comm; one for each rank. Files that keys of the kind
// input_path() name are already in the manifest, and were compared on --resume.
class Context {
 public:
  Context(Comm& comm, const RunOptions& options, record::Recorder& recorder,
          record::Value& manifest, std::optional<record::Checkpoint> checkpoint,
          std::any* kept = nullptr);

  const RunOptions& options() const { return options_; }
  // Of a file in the run folder.
  std::string path(std::string_view name) const;

  // Collective. A run starts in Phase::load. If a signal came while loading, begin(Phase::work)
  // ends the run.
  void begin(Phase phase);

  // Collective. Says how an input file was read: shows rank 0's `line`, and stores it and `layout`
  // with that input in the manifest.
  void describe_input(const std::string& file, std::string_view line, const record::Value& layout);

  // For a job on one rank. A change lasts once it is saved.
  record::Value& manifest() { return manifest_; }
  void save_manifest() const;

  // Any rank or thread may call the next five, and none of them communicates.

  // A line of metrics.jsonl, with `time` added. Only rank 0's are kept.
  void event(std::string_view name, const record::Value& figures) {
    recorder_.event(name, figures);
  }
  void event(std::string_view name, record::Value::Fields figures) {
    event(name, record::Value::object(figures));
  }
  // Rank 0's is shown on the terminal and by `dist status`, a few times a second at most. `done`,
  // from 0 to 1 and about linear in time, gives the time left.
  void progress(std::string_view text, std::optional<double> done = {}) {
    recorder_.progress(text, done);
  }
  // Both go to this rank's log. Rank 0 also prints warnings, and under --verbose the rest.
  void log(std::string_view message) { recorder_.log(record::Level::info, message); }
  void warn(std::string_view message) { recorder_.log(record::Level::warning, message); }

  // This rank's view, at the cost of reading the clock. Act on the largest over the ranks.
  Demand poll() const;
  // Collective. Restarts the timer of run.checkpoint_every.
  void save_checkpoint(const record::CheckpointData& data);
  // What --resume goes on from; empty for a fresh start.
  const std::optional<record::Checkpoint>& checkpoint() const { return checkpoint_; }

  // What this rank kept from the earlier points of a path, and empty at the first. Otherwise null.
  std::any* kept() const { return kept_; }

 private:
  Comm& comm_;
  const RunOptions& options_;
  record::Recorder& recorder_;
  record::Value& manifest_;
  std::optional<record::Checkpoint> checkpoint_;
  std::any* kept_;
  Stopwatch since_checkpoint_;
};

}  // namespace dist::run
