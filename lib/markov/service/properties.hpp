#pragma once

#include "markov/service/policies.hpp"
#include "markov/solve/progress.hpp"

namespace dist::problem {

// Answers the properties of a model in turn. One that is refused, or that reaches the cap of
// iterations, gets a fault, and the others go on. Any other failure, or a stop, throws an
// AgreedError, and the answers so far stay.
class Properties {
 public:
  // Collective. The hooks serve reading and building the model.
  Properties(Comm& comm, const Settings& settings, std::uint64_t seed = 0,
             const markov::Hooks& hooks = {});
  Properties(const Properties&) = delete;

  // The finished answers, and whose work is unfinished, for resume(). Exploring again costs less
  // than storing the states.
  std::vector<double> snapshot() const;
  // The work on the present property, during Hooks::save or after a stop; or else on the first that
  // reached the cap.
  const markov::Unfinished& unfinished() const;
  // Takes the answers that are narrow enough for the present tolerance.
  void resume(std::span<const double> snapshot, markov::Unfinished unfinished);

  // Collective. Builds the model, by exploring it if need be.
  void build();
  // Collective. Answers those that are left. All ranks call `on_answer` together after each. If
  // every property is refused, throws the first refusal.
  void answer(const markov::Hooks& hooks = {}, const std::function<void()>& on_answer = [] {});
  // Collective. Of a property that is answered under output.solution.
  markov::PolicyTable solution(std::size_t property = 0) const;
  // Collective.
  const SolutionOrder& order() const;
  // Collective.
  markov::PolicyTable lines_of(const markov::Printed& printed) const;

  const Questions& questions() const { return *questions_; }
  // One for each property. Unless is_answered(), it has no value, and its bounds are NaN.
  const std::vector<markov::Answer>& answers() const { return answers_; }
  bool is_answered(std::size_t k) const {
    return !std::isnan(answers_[k].bounds.low) || answers_[k].needs_no_value();
  }
  // Why property k was skipped, once it has had its turn: `bad_input`, or `not_converged`.
  const std::optional<Error>& fault(std::size_t k) const { return faults_[k]; }
  // The property that is being answered, or for which `on_answer` is called.
  std::size_t current() const { return current_; }
  bool is_finished() const { return left_ == 0; }
  // The first refusal; or else why the first answer that is missing or unproven is so.
  std::optional<Error> failure() const;
  // The message of failure(); empty if all are proven.
  std::string shortfall() const { return failure() ? failure()->what() : ""; }

  // Under the given policy, if there is one.
  const logic::LabelledModel& model() const { return controlled_ ? controlled_->model() : *built_; }
  const markov::ModelSize& size() const { return built_->whole; }
  // Of this rank.
  std::int64_t sweeps() const { return context_.sweeps; }

 private:
  void run_step(const std::function<void()>& step);
  void answer_current(const markov::Curves& curves);
  bool has_present_work() const { return progress_ && !progress_->unfinished().empty(); }
  Error why_unproven(std::size_t k) const;

  Comm& comm_;
  const Settings& settings_;
  markov::Tolerance tolerance_;
  std::unique_ptr<Questions> questions_;
  std::optional<logic::LabelledModel> built_;
  mutable std::optional<SolutionOrder> order_;
  std::optional<markov::ControlledModel> controlled_;
  markov::SolverContext context_;
  markov::Unfinished set_aside_;  // by an earlier run, or at the cap
  std::size_t set_aside_for_ = 0;
  std::optional<markov::Progress> progress_;
  std::vector<markov::Answer> answers_;
  std::vector<std::optional<Error>> faults_;
  std::size_t current_ = 0, left_;
};

}  // namespace dist::problem
