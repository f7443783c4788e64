#pragma once

#include <fmt/core.h>

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "base/stopwatch.hpp"
#include "base/units.hpp"
#include "runner/record/console.hpp"

namespace dist::record {

// The latest progress and the time left. On a terminal it is one line that is drawn over; in a
// batch log, a new line each minute.
class ProgressLine {
 public:
  explicit ProgressLine(Console console) : console_(console) {}

  void update(std::string_view text, std::optional<double> done) {
    const double now = clock_.seconds();
    text_ = text;
    if (done && (!first_ || *done < first_->done)) first_ = {now, *done};
    seconds_left_.reset();
    if (done > 0.0 && *done > first_->done && *done < 1) {
      seconds_left_ = (now - first_->time) * (1 - *done) / (*done - first_->done);
    }

    const bool on_terminal = console_.columns > 0;
    if (console_.threshold > Level::notice || now - shown_at_ < (on_terminal ? 0.2 : 60)) return;
    shown_at_ = now;
    drawn_ = on_terminal;
    tell(on_terminal ? drawing_of(this->text()) : this->text() + "\n");
  }

  void erase() {
    if (drawn_) tell(drawing_of(""));
    drawn_ = false;
  }

  std::string text() const {
    if (!seconds_left_) return text_;
    return fmt::format("{}, about {} left", text_, format_duration(std::ceil(*seconds_left_)));
  }

 private:
  struct Sample {
    double time;
    double done;
  };

  std::string drawing_of(std::string_view text) const {
    return fmt::format("\r{:.{}}\x1b[K{}", text, console_.columns - 1,
                       console_.relayed ? "\n" : "");
  }

  Console console_;
  Stopwatch clock_;
  std::string text_;
  std::optional<Sample> first_;
  std::optional<double> seconds_left_;
  double shown_at_ = 0;
  bool drawn_ = false;
};

}  // namespace dist::record
