#include "jobs/vi/monitor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"
#include "markov/service/settings.hpp"

namespace dist::jobs {
namespace {

// After this many iterations a line covers two, after twice as many three, and so on, so that a
// million quick ones do not write hundreds of megabytes.
constexpr std::int64_t thinning_step = 5000;

}  // namespace

markov::Hooks loading_hooks(Context& context, int ranks) {
  const auto show = [&context, ranks](std::int64_t own_states) {
    context.progress(fmt::format("exploring: {}{} states", ranks > 1 ? "about " : "",
                                 format_count(own_states * ranks)));
  };
  return {.poll = [&context] { return context.poll(); }, .on_progress = show};
}

void ViMonitor::observe(const markov::IterationEvent& event) {
  const markov::IterationEvent earlier = unrecorded_.value_or(markov::IterationEvent{});
  unrecorded_ = event;
  unrecorded_->compute_seconds += earlier.compute_seconds;
  unrecorded_->communication_seconds += earlier.communication_seconds;
  unrecorded_->bytes_sent += earlier.bytes_sent;
  if (event.iteration % (1 + event.iteration / thinning_step) != 0) return;
  flush();

  std::string text = fmt::format("iteration {}", format_count(event.iteration));
  if (horizon_ > 0) {
    text = fmt::format("stage {} of {}", format_count(event.iteration), format_count(horizon_));
  } else if (std::isfinite(event.error_bound)) {
    text += fmt::format(", error bound {:.1e}, target {:.1e}", event.error_bound, event.target);
  }
  context_.progress(text, share_done(event));
}

void ViMonitor::flush() {
  if (!unrecorded_) return;
  context_.event("iteration", {{"iteration", unrecorded_->iteration},
                               {"method", problem::name_of(unrecorded_->method)},
                               {"error_bound", unrecorded_->error_bound},
                               {"target", unrecorded_->target},
                               {"compute_seconds", unrecorded_->compute_seconds},
                               {"communication_seconds", unrecorded_->communication_seconds},
                               {"bytes_sent", unrecorded_->bytes_sent}});
  unrecorded_.reset();
}

// The bound falls about geometrically, so its logarithm is about linear in time.
std::optional<double> ViMonitor::share_done(const markov::IterationEvent& event) {
  if (horizon_ > 0) return static_cast<double>(event.iteration) / static_cast<double>(horizon_);
  if (!std::isfinite(event.error_bound)) return std::nullopt;
  highest_bound_ = std::max(highest_bound_, event.error_bound);
  const double share =
      std::log(highest_bound_ / event.error_bound) / std::log(highest_bound_ / event.target);
  return share > 0 ? std::optional{std::min(share, 1.0)} : std::nullopt;
}

}  // namespace dist::jobs
