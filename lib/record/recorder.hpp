#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "record/value.hpp"

namespace dist::record {

enum class Phase { load, work, write };
enum class Level { info, notice, warning, error };

// What rank 0 shows on standard error. Errors are for the caller to show.
struct Console {
  Level threshold = Level::notice;  // progress counts as a notice
  int columns = 0;                  // 0 unless it is a terminal
  // Open MPI 5 forwards only whole lines. So each drawing of the progress line ends in a newline,
  // which the process that started the launcher takes out again.
  bool relayed = false;
};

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

// Writes to standard error, and does not mind if that is closed.
void tell(std::string_view text);

// As 2026-01-31T09:30:00Z.
std::string utc_now();

}  // namespace dist::record
