#pragma once

#include <dist/solve.hpp>
#include <optional>
#include <string_view>

#include "markov/solve/types.hpp"

namespace dist {

// Ties a solve to a run folder. Under a supervisor, solve() also returns a solution that fell short
// or was interrupted. All ranks make each call together.
class SolveSupervisor {
 public:
  // If not, the solver saves memory by changing the model, and only its labels can be used again.
  virtual bool needs_model_afterwards() const = 0;
  // A checkpoint of these states, which takes the place of `init`.
  virtual std::optional<vi::Snapshot> resume(Range block) = 0;
  virtual void warn(std::string_view warning) = 0;
  // All input is checked, and the work begins. The hooks take the place of `should_stop`.
  virtual vi::Hooks begin() = 0;

 protected:
  ~SolveSupervisor() = default;
};

}  // namespace dist
