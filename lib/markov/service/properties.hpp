#pragma once

#include "markov/check/checker.hpp"
#include "markov/service/questions.hpp"
#include "markov/solve/progress.hpp"

namespace dist::problem {

// Answers the properties of a model in turn. A step that fails or is stopped
// throws an AgreedError, and the answers before it stay.
class Properties {
 public:
  // Collective. The hooks serve reading and building the model.
  Properties(Comm& comm, const Settings& settings, std::uint64_t seed = 0,
             const markov::Hooks& hooks = {});
  Properties(const Properties&) = delete;

  // The finished answers, for resume(). Exploring again costs less than storing the states.
  std::vector<double> snapshot() const;
  // The work on the next one, during Hooks::save or after a stop.
  const markov::Unfinished& unfinished() const {
    return progress_ ? progress_->unfinished() : earlier_;
  }
  // Takes answers up to the first that is too wide for the present tolerance.
  void resume(std::span<const double> snapshot, markov::Unfinished unfinished);

  // Collective. Builds the model, by exploring it if need be.
  void build();
  // Collective. Answers those that are left. All ranks call `on_answer` together after each.
  void answer(const markov::Hooks& hooks = {}, const std::function<void()>& on_answer = [] {});
  // Collective. Of the one property, once it is answered under output.solution.
  StateValues state_values() const;

  const Questions& questions() const { return *questions_; }
  const std::vector<markov::Answer>& answers() const { return answers_; }
  bool is_finished() const { return answers_.size() == questions_->properties.size(); }
  // Why the first unproven answer is not; empty if all are proven.
  std::string shortfall() const;

  const logic::LabelledModel& model() const { return *model_; }
  // Of this rank.
  std::int64_t sweeps() const { return context_.sweeps; }

 private:
  void run_step(const std::function<void()>& step);

  Comm& comm_;
  const Settings& settings_;
  markov::Tolerance tolerance_;
  std::unique_ptr<Questions> questions_;
  std::optional<logic::LabelledModel> model_;
  markov::SolverContext context_;
  markov::Unfinished earlier_;
  std::optional<markov::Progress> progress_;
  std::vector<markov::Answer> answers_;
};

}  // namespace dist::problem
