#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runner/record/console.hpp"
#include "runner/record/value.hpp"

namespace dist::record {

enum class Phase { load, work, write };

// One rank's log and clock, and on rank 0 the metrics and the progress. Safe for several threads.
// It adds to what earlier attempts at the run wrote.
class Recorder {
 public:
  // `earlier_seconds` is what seconds() gave when the previous attempt ended.
  Recorder(const std::string& folder, int rank, Console console, const Value& earlier_seconds);
  ~Recorder();

  void begin(Phase phase);
  // total, load, work and write, so far.
  Value seconds() const;

  // These throw a RunError if the disk is full.
  void event(std::string_view name, const Value& figures);
  void progress(std::string_view text, std::optional<double> done);
  void flush();

  void log(Level level, std::string_view message);
  void clear_progress_line();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// As 2026-01-31T09:30:00Z.
std::string utc_now();

}  // namespace dist::record
