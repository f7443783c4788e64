#pragma once

#include "markov/check/checker.hpp"
#include "markov/input/prism/model.hpp"
#include "markov/service/settings.hpp"

namespace dist::problem {

struct Questions {
  prism::Model model;
  std::vector<prism::Property> properties;
};

// Collective. Checks the model and the properties, without exploring.
Questions read_questions(Comm& comm, const Settings& settings);

// One property's value and action in each state of a rank's block.
struct StateValues {
  formats::StateBlock states;
  formats::Names action_names;
  std::vector<double> values;
  std::vector<Index> actions;
};

// Answers the properties of a model in the PRISM language, in turn. A step that fails or is stopped
// throws an AgreedError, and the answers before it stay.
class Properties {
 public:
  // Collective.
  Properties(Comm& comm, const Settings& settings);
  Properties(const Properties&) = delete;

  // The finished answers, for resume(). Exploring again costs less than storing the states.
  std::vector<double> snapshot() const;
  // Takes answers up to the first that is too wide for the present tolerance.
  void resume(std::span<const double> snapshot);

  // Collective. Returns a warning, if there is one.
  std::optional<std::string> explore(const markov::Hooks& hooks = {});
  // Collective. Answers those that are left. All ranks call `on_answer` together after each.
  void answer(const markov::Hooks& hooks = {}, const std::function<void()>& on_answer = [] {});
  // Collective. Of the one property, once it is answered under output.solution.
  StateValues state_values() const;

  const Questions& questions() const { return questions_; }
  const std::vector<markov::Answer>& answers() const { return answers_; }
  bool is_finished() const { return answers_.size() == questions_.properties.size(); }
  // Why the first unproven answer is not; empty if all are proven.
  std::string shortfall() const;

  const markov::Space& space() const { return *space_; }
  // These two are this rank's.
  std::int64_t deadlocks() const { return successors_.deadlocks(); }
  std::int64_t sweeps() const { return context_.sweeps; }

 private:
  void run_step(const markov::Hooks& hooks, const std::function<void()>& step);

  Comm& comm_;
  const Settings& settings_;
  markov::Hooks hooks_;  // of the present step
  markov::Tolerance tolerance_;
  Questions questions_;
  std::vector<int> rewards_;
  prism::Successors successors_;
  std::optional<markov::Space> space_;
  markov::SolverContext context_;
  std::vector<markov::Answer> answers_;
};

}  // namespace dist::problem
