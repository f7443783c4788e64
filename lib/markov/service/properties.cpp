#include "markov/service/properties.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/units.hpp"
#include "markov/input/prism_file.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::problem {

Questions read_questions(Comm& comm, const Settings& settings) {
  return agree(comm, [&] {
    std::optional<prism::Source> file;
    if (!settings.properties.empty()) file = prism::read_source(settings.properties);
    Questions asked{{prism::read_source(settings.path), file, settings.constants}};
    asked.properties = asked.model.properties(settings.property);
    if (settings.writes_solution() && asked.properties.size() > 1) {
      throw InputError(settings.properties,
                       fmt::format("output.solution is for one property, and {} are asked",
                                   asked.properties.size()),
                       "choose one with --property");
    }
    return asked;
  });
}

Properties::Properties(Comm& comm, const Settings& settings)
    : comm_(comm),
      settings_(settings),
      tolerance_{settings.tolerance, settings.absolute_tolerance},
      questions_(read_questions(comm, settings)),
      rewards_(prism::rewards_needed(questions_.properties)),
      successors_(
          questions_.model.program(),
          {.rewards = rewards_,
           .stop =
               settings.writes_solution() ? nullptr : prism::settled_states(questions_.properties),
           .number_actions = settings.writes_solution(),
           .pause = [this] { throw_if_stop(hooks_.poll()); }}) {}

std::vector<double> Properties::snapshot() const {
  std::vector<double> figures;
  for (const markov::Answer& answer : answers_)
    figures.insert(figures.end(),
                   {answer.bounds.low, answer.value.value_or(NAN), answer.bounds.high});
  return figures;
}

void Properties::resume(std::span<const double> snapshot) {
  if (settings_.writes_solution()) return;
  for (; snapshot.size() >= 3 && !is_finished(); snapshot = snapshot.subspan(3)) {
    const double value = snapshot[1];
    const markov::Answer answer{{snapshot[0], snapshot[2]}, value};
    const bool is_real = questions_.properties[answers_.size()].expr->type == prism::Type::real;
    const double widest = is_real && std::isfinite(value) ? tolerance_.widest(std::abs(value)) : 0;
    if (answer.bounds.width() > widest) return;
    answers_.push_back(answer);
  }
}

// Several ranks agree on a stop inside the step. A single one just throws.
void Properties::run_step(const markov::Hooks& hooks, const std::function<void()>& step) {
  hooks_ = hooks;
  comm_.size() == 1 ? agree(comm_, step) : step();
}

std::optional<std::string> Properties::explore(const markov::Hooks& hooks) {
  run_step(hooks, [&] {
    space_ = markov::explore(comm_, successors_,
                             {settings_.writes_solution(), hooks.on_progress, hooks.poll});
  });
  return formats::deadlock_warning(comm_, successors_);
}

void Properties::answer(const markov::Hooks& hooks, const std::function<void()>& on_answer) {
  run_step(hooks, [&] {
    context_ = context_for(space_->graph, markov::Thresholds::usual(), settings_.max_iterations);
    space_->group->listen([this] {
      hooks_.on_progress(context_.sweeps);
      return hooks_.poll();
    });
    const markov::Explored model{questions_.model.program(), successors_, *space_, rewards_};
    while (!is_finished()) {
      const prism::Expr& property = *questions_.properties[answers_.size()].expr;
      answers_.push_back(check_property(comm_, model, property, tolerance_, context_,
                                        settings_.writes_solution()));
      on_answer();
    }
  });
}

StateValues Properties::state_values() const {
  const markov::Answer& answer = answers_[0];
  std::vector<Index> actions(space_->graph.states(), markov::no_action);
  std::ranges::transform(answer.policy, actions.begin(),
                         [&](Index row) { return space_->graph.model().action[row]; });
  const markov::SortedStates sorted(comm_, *space_);
  const Blocks& blocks = sorted.blocks();
  return {{{blocks.first(comm_.rank()), blocks.first(comm_.rank() + 1)},
           blocks.total(),
           formats::state_names(comm_, questions_.model.program(), sorted)},
          formats::action_names(comm_, successors_),
          sorted.to_block<double>(comm_, answer.values),
          sorted.to_block<Index>(comm_, actions)};
}

std::string Properties::shortfall() const {
  const auto answer = std::ranges::find(answers_, false, &markov::Answer::is_proven);
  if (answer == answers_.end()) return {};
  const prism::Property& property = questions_.properties[answer - answers_.begin()];
  const auto because = [&](std::string_view cause, std::string_view remedy) -> std::string {
    return Error(ExitStatus::not_converged, property.name, cause, remedy).what();
  };
  if (answer->value) {
    return because(
        fmt::format("float64 cannot prove the tolerance in {}, whose values are left empty",
                    counted(answer->open_states, "state")),
        "set solver.absolute_tolerance, or ask without output.solution");
  }
  if (property.expr->type == prism::Type::boolean) {
    return because(
        "undecided: a value is equal to its threshold, or too close to it for float64, "
        "and fractions cannot settle this model",
        "write the threshold in the operator, as in P>=0.5 [ ... ], move it a little, or "
        "ask with =?");
  }
  return because(
      fmt::format("float64 cannot prove the tolerance: the value lies from {} to {}",
                  answer->bounds.low, answer->bounds.high),
      "loosen solver.tolerance, or set solver.absolute_tolerance; if a nested P or R has "
      "a value equal to its threshold, move that a little");
}

}  // namespace dist::problem
