#pragma once

#include <optional>

#include "jobs/job.hpp"
#include "markov/solve/types.hpp"

namespace dist::jobs {

// Signals and the progress line, while a model is read or explored.
markov::Hooks loading_hooks(Context& context, int ranks);

// Turns the solver's iterations into metrics and the progress line.
class ViMonitor {
 public:
  ViMonitor(Context& context, std::int64_t horizon) : context_(context), horizon_(horizon) {}

  void observe(const markov::IterationEvent& event);
  // Records the iterations that were held back.
  void flush();

 private:
  std::optional<double> share_done(const markov::IterationEvent& event);

  Context& context_;
  std::int64_t horizon_;
  std::optional<markov::IterationEvent> unrecorded_;
  double highest_bound_ = 0;
};

}  // namespace dist::jobs
