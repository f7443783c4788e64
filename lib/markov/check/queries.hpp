#pragma once

#include "base/buffer.hpp"
#include "markov/logic/labelled_model.hpp"
#include "markov/model/controller.hpp"
#include "markov/solve/equations.hpp"
#include "markov/solve/transient/curve.hpp"

namespace dist::markov {

// A P, R, T or S operator whose operands are known in every state of the rank.
struct Question {
  const logic::Query& query;
  std::span<const std::uint8_t> left, right;
  // For each row; under I=k, for each state, and then of any sign. Empty if there are none.
  std::span<const double> rewards;
  Curve* curve = nullptr;  // if answer() is to fill this, in place of its result
  // Given if a policy is wanted. An operator whose policy needs memory fills it, in place of rows.
  Controller* controller = nullptr;
  bool is_for_initial_states = false;      // no other state's value will be read
  std::span<const logic::ExprPtr> limits;  // of the first reward bound, for the curve's lengths

  // Whether the controller is to have a policy for each step, and how it gets those.
  bool has_stages() const;
  void take_stages(Controller stages) const;
};

// The states whose values will be read.
std::vector<Index> seeds_of(const logic::LabelledModel& model, const Question& question);

// Collective. answer(), or answer_exactly() where that falls short: at the cap of sweeps, and if
// `may_use_fractions`, wherever a value is not exact.
Buffer<Bounds> solve_question(const logic::LabelledModel& model, const Question& question,
                              SolverContext& context, bool may_use_fractions,
                              std::span<Index> policy);

// A checkpoint knows the model's states only, so work on any others starts afresh after a stop.
class WithoutProgress {
 public:
  explicit WithoutProgress(SolverContext& context)
      : context_(context), progress_(std::exchange(context.progress, nullptr)) {}
  WithoutProgress(const WithoutProgress&) = delete;
  ~WithoutProgress() { context_.progress = progress_; }

 private:
  SolverContext& context_;
  Progress* progress_;
};

// Collective. The operator's value in each state: a truth value if it has a threshold.
Buffer<Bounds> answer(Comm& comm, const logic::LabelledModel& model, const Question& question,
                      SolverContext& context, std::span<Index> policy);

// Collective. The same in exact fractions, of which it gives the nearest float64 on either side.
// Empty, with the policy as it was, if the model is too large for that or has an irrational or a
// rounded number.
std::optional<Buffer<Bounds>> answer_exactly(Comm& comm, const logic::LabelledModel& model,
                                             const Question& question, SolverContext& context,
                                             std::span<Index> policy);

// In reward_bounded.cpp.
// Collective. The probability of a path formula with reward bounds, into `values` for each state or
// into the question's curve. A controller's memory is a layer of the Budget, and its values are
// result_of() the probabilities.
void solve_reward_bounded(const logic::LabelledModel& model, const Question& question,
                          bool graph_only, const std::function<Bounds(Bounds)>& result_of,
                          SolverContext& context, std::span<Bounds> values);

// Collective. As answer_exactly(), on the unfolded model.
std::optional<Buffer<Bounds>> answer_unfolded(const logic::LabelledModel& model,
                                              const Question& question, SolverContext& context);

// Whether answer_exactly() would try.
inline bool suits_fractions(const logic::LabelledModel& model) {
  return model.exact != nullptr && model.whole.transitions <= 250'000;
}

}  // namespace dist::markov
