#include "markov/service/properties.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/units.hpp"
#include "markov/check/multi/multi.hpp"
#include "markov/check/partial.hpp"
#include "markov/service/memory.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::problem {
namespace {

bool is_fault(const std::optional<Error>& fault) { return fault.has_value(); }
bool is_refusal(const std::optional<Error>& fault) {
  return fault && fault->status() == ExitStatus::bad_input;
}

std::string title_of(const prism::Property& property) {
  return property.name + (property.constants.empty() ? "" : " at " + property.constants_text());
}

}  // namespace

Properties::Properties(Comm& comm, const Settings& settings, std::uint64_t seed,
                       const markov::Hooks& hooks)
    : comm_(comm),
      settings_(settings),
      tolerance_{settings.tolerance, settings.absolute_tolerance},
      questions_(read_questions(comm, settings, seed, hooks)),
      answers_(questions_->properties.size(), {.bounds = {NAN, NAN}}),
      faults_(answers_.size()),
      left_(answers_.size()) {}

// Three figures for each property, and then one.
std::vector<double> Properties::snapshot() const {
  std::vector<double> figures;
  for (const markov::Answer& answer : answers_)
    figures.insert(figures.end(),
                   {answer.bounds.low, answer.value.value_or(NAN), answer.bounds.high});
  const bool is_set_aside = !has_present_work() && !set_aside_.empty();
  figures.push_back(static_cast<double>(is_set_aside ? set_aside_for_ : current_));
  return figures;
}

const markov::Unfinished& Properties::unfinished() const {
  return has_present_work() ? progress_->unfinished() : set_aside_;
}

void Properties::resume(std::span<const double> snapshot, markov::Unfinished unfinished) {
  set_aside_ = std::move(unfinished);
  if (settings_.writes_solution()) return;
  // An older checkpoint ends with its last answer.
  if (snapshot.size() == 3 * answers_.size() + 1)
    current_ = set_aside_for_ = static_cast<std::size_t>(snapshot.back()) % answers_.size();
  for (std::size_t k = 0; k < std::min(answers_.size(), snapshot.size() / 3); ++k) {
    const double value = snapshot[3 * k + 1];
    const markov::Answer answer{{snapshot[3 * k], snapshot[3 * k + 2]}, value};
    const bool is_real = questions_->properties[k].expr->type == logic::Type::real;
    const double widest = is_real && std::isfinite(value) ? tolerance_.widest(std::abs(value)) : 0;
    if (std::isnan(value) || answer.bounds.width() > widest) continue;
    if (markov::may_give_evidence(*questions_->properties[k].expr))
      continue;  // which is not stored
    answers_[k] = answer;
    --left_;
  }
}

// Several ranks agree on a stop inside the step. A single one just throws.
void Properties::run_step(const std::function<void()>& step) {
  comm_.size() == 1 ? agree(comm_, step) : step();
}

void Properties::build() {
  run_step([&] {
    built_.emplace(questions_->build());
    if (!settings_.has_policy()) return;
    within_memory(comm_, size().states, [&] {
      controlled_.emplace(*built_, given_controller(settings_, *built_, order()));
    });
  });
}

void Properties::answer(const markov::Hooks& hooks, const std::function<void()>& on_answer) {
  run_step([&] {
    context_ = context_for(model(), markov::Thresholds::usual(), settings_.max_iterations);
    context_.may_reduce = settings_.reduce;
    markov::Curves curves(model());
    for (std::size_t k = 0; k < answers_.size(); ++k) {
      if (!is_answered(k)) curves.add(*questions_->properties[k].expr);
    }
    context_.progress =
        &progress_.emplace(model().graph, model().variables, model().words,
                           std::exchange(set_aside_, {}), [hooks] { hooks.save({}); });
    model().graph.group().listen([this, hooks] {
      hooks.on_progress(context_.sweeps);
      return hooks.poll();
    });
    // The turn starts with the property whose work was kept, and goes round.
    while (!is_finished()) {
      while (is_answered(current_) || faults_[current_])
        current_ = (current_ + 1) % answers_.size();
      answer_current(curves);
      --left_;
      on_answer();
    }
    if (std::ranges::all_of(faults_, is_refusal)) throw AgreedError(*faults_[0]);
  });
}

void Properties::answer_current(const markov::Curves& curves) {
  const prism::Property& property = questions_->properties[current_];
  faults_[current_] = property.fault;
  if (property.fault) return;
  try {
    run_step([&] {
      within_memory(comm_, model().graph.layout->blocks().total(), [&] {
        answers_[current_] =
            property.expr->op == logic::Op::multi
                ? check_multi(model(), *property.expr, tolerance_, context_,
                              settings_.writes_solution())
            : model().labels.contains(logic::LabelledModel::unexplored_label)
                ? check_in_part(comm_, model(), *property.expr, tolerance_, context_)
                : check_property(comm_, model(), *property.expr, tolerance_, context_,
                                 settings_.writes_solution() ? nullptr : &curves);
      });
    });
  } catch (const AgreedError& error) {
    const bool is_at_cap = error.status() == ExitStatus::not_converged;
    if (!is_at_cap && !is_refusal(error)) throw;
    faults_[current_] = error;
    if (is_at_cap && set_aside_.empty()) {
      set_aside_ = progress_->unfinished();
      set_aside_for_ = current_;
    }
  }
  progress_->forget();
}

const SolutionOrder& Properties::order() const {
  if (!order_) order_ = questions_->solution_order();
  return *order_;
}

markov::PolicyTable Properties::lines_of(const markov::Printed& printed) const {
  const SolutionOrder& states = order();
  markov::PolicyTable table;
  for (std::size_t k = 0; k < printed.states.size(); ++k) {
    const Index built = printed.states[k];
    const Index number = states.numbers[controlled_ ? controlled_->member(built).state : built];
    if (number >= 0) table.lines.push_back({.state = number, .value = printed.values[k]});
  }
  return to_blocks(comm_, std::move(table), states);
}

markov::PolicyTable Properties::solution(std::size_t property) const {
  return lines_of_answer(answers_[property], *built_, controlled_ ? &*controlled_ : nullptr,
                         order(), settings_.reached);
}

std::optional<Error> Properties::failure() const {
  auto fault = std::ranges::find_if(faults_, is_refusal);
  if (fault == faults_.end()) fault = std::ranges::find_if(faults_, is_fault);
  if (fault != faults_.end()) {
    const auto skipped = std::ranges::count_if(faults_, is_fault);
    const std::string others =
        skipped > 1 ? fmt::format(" and {} more", format_count(skipped - 1)) : "";
    return Error((*fault)->status(),
                 fmt::format("skipped property {}{}",
                             title_of(questions_->properties[fault - faults_.begin()]), others),
                 (*fault)->what(), "");
  }
  for (std::size_t k = 0; k < answers_.size(); ++k) {
    if (is_answered(k) && !answers_[k].is_proven()) return why_unproven(k);
  }
  return std::nullopt;
}

Error Properties::why_unproven(std::size_t k) const {
  const markov::Answer& answer = answers_[k];
  const prism::Property& property = questions_->properties[k];
  const auto because = [&](std::string_view cause, std::string_view remedy) {
    return Error(ExitStatus::not_converged, title_of(property), cause, remedy);
  };
  if (!answer.doubt.empty()) {
    return because("float64 cannot prove " + answer.doubt,
                   answer.doubt.starts_with("whether")
                       ? "move the thresholds a little"
                       : "move the thresholds a little, or loosen solver.tolerance");
  }
  if (answer.value) {
    return because(
        fmt::format("float64 cannot prove the tolerance in {}, whose values are left empty",
                    counted(answer.open_states, "state")),
        "set solver.absolute_tolerance, or ask without output.solution");
  }
  if (property.expr->type == logic::Type::boolean) {
    const bool compares_outside = model().exact != nullptr &&
                                  prism::find_query({&property, 1}, [](const logic::Query& query) {
                                    return !query.relation && !query.is_ctl;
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
                  answer.bounds.low, answer.bounds.high),
      "loosen solver.tolerance, or set solver.absolute_tolerance; if a nested P or R has "
      "a value equal to its threshold, move that a little");
}

}  // namespace dist::problem
