#include "markov/service/properties.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/units.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::problem {

Properties::Properties(Comm& comm, const Settings& settings, std::uint64_t seed,
                       const markov::Hooks& hooks)
    : comm_(comm),
      settings_(settings),
      tolerance_{settings.tolerance, settings.absolute_tolerance},
      questions_(read_questions(comm, settings, seed, hooks)) {}

std::vector<double> Properties::snapshot() const {
  std::vector<double> figures;
  for (const markov::Answer& answer : answers_)
    figures.insert(figures.end(),
                   {answer.bounds.low, answer.value.value_or(NAN), answer.bounds.high});
  return figures;
}

void Properties::resume(std::span<const double> snapshot, markov::Unfinished unfinished) {
  earlier_ = std::move(unfinished);
  if (settings_.writes_solution()) return;
  for (; snapshot.size() >= 3 && !is_finished(); snapshot = snapshot.subspan(3)) {
    const double value = snapshot[1];
    const markov::Answer answer{{snapshot[0], snapshot[2]}, value};
    const bool is_real = questions_->properties[answers_.size()].expr->type == logic::Type::real;
    const double widest = is_real && std::isfinite(value) ? tolerance_.widest(std::abs(value)) : 0;
    if (answer.bounds.width() > widest) return;
    answers_.push_back(answer);
  }
}

// Several ranks agree on a stop inside the step. A single one just throws.
void Properties::run_step(const std::function<void()>& step) {
  comm_.size() == 1 ? agree(comm_, step) : step();
}

void Properties::build() {
  run_step([&] { model_.emplace(questions_->build()); });
}

void Properties::answer(const markov::Hooks& hooks, const std::function<void()>& on_answer) {
  run_step([&] {
    context_ = context_for(*model_, markov::Thresholds::usual(), settings_.max_iterations);
    markov::Curves curves(*model_);
    for (const prism::Property& property : questions_->properties) curves.add(*property.expr);
    context_.progress = &progress_.emplace(model_->graph, model_->variables, model_->words,
                                           std::move(earlier_), [hooks] { hooks.save({}); });
    model_->graph.group().listen([this, hooks] {
      hooks.on_progress(context_.sweeps);
      return hooks.poll();
    });
    while (!is_finished()) {
      const logic::Expr& property = *questions_->properties[answers_.size()].expr;
      answers_.push_back(check_property(comm_, *model_, property, tolerance_, context_,
                                        settings_.writes_solution() ? nullptr : &curves));
      progress_->forget();
      on_answer();
    }
  });
}

StateValues Properties::state_values() const {
  const markov::Answer& answer = answers_[0];
  std::vector<Index> actions(model_->graph.states(), markov::no_action);
  std::ranges::transform(answer.policy, actions.begin(),
                         [&](Index row) { return model_->graph.action[row]; });
  return questions_->as_solution(answer.values, std::move(actions));
}

std::string Properties::shortfall() const {
  const auto answer = std::ranges::find(answers_, false, &markov::Answer::is_proven);
  if (answer == answers_.end()) return {};
  const prism::Property& property = questions_->properties[answer - answers_.begin()];
  const auto because = [&](std::string_view cause, std::string_view remedy) -> std::string {
    return Error(ExitStatus::not_converged, property.name, cause, remedy).what();
  };
  if (answer->value) {
    return because(
        fmt::format("float64 cannot prove the tolerance in {}, whose values are left empty",
                    counted(answer->open_states, "state")),
        "set solver.absolute_tolerance, or ask without output.solution");
  }
  if (property.expr->type == logic::Type::boolean) {
    const bool compares_outside = model_->exact != nullptr &&
                                  prism::find_query({&property, 1}, [](const logic::Query& query) {
                                    return !query.relation;
                                  }) != nullptr;
    return because(
        "undecided: a value is equal to its threshold, or too close to it for float64, "
        "and fractions cannot settle this model",
        compares_outside
            ? "write the threshold in the operator, as in P>=0.5 [ ... ], move it a little, or "
              "ask for the value alone"
            : "move the threshold a little, or ask for the value alone, with =?");
  }
  return because(
      fmt::format("float64 cannot prove the tolerance: the value lies from {} to {}",
                  answer->bounds.low, answer->bounds.high),
      "loosen solver.tolerance, or set solver.absolute_tolerance; if a nested P or R has "
      "a value equal to its threshold, move that a little");
}

}  // namespace dist::problem
