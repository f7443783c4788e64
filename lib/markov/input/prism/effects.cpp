#include "markov/input/prism/effects.hpp"

#include <fmt/core.h>

#include <cmath>

#include "markov/logic/precise.hpp"
#include "markov/model/builder.hpp"
#include "markov/model/rates.hpp"

namespace dist::prism {

Effects::Effects(const Program& program, const Command& command, Terms& terms)
    : command_(&command),
      words_(program.words),
      has_rates_(program.has_rates()),
      always_fires_(!has_rates_),
      constants_(command.updates.size() * words_) {
  bool is_fixed = true;
  for (const Update& update : command.updates) {
    is_fixed &= update.probability->is_literal();
    std::pair<Word, Word>* constants = &constants_[branches_.size() * words_];
    Branch& branch =
        branches_.emplace_back(Branch{terms.compile(*update.probability, evaluate_precisely)});
    for (const Assignment& assignment : update.assignments) {
      const Variable& variable = program.variables[assignment.variable];
      const Expr& value = *assignment.value;
      const auto low = static_cast<double>(variable.low), high = static_cast<double>(variable.high);
      if (variable.module < 0) globals_.push_back(assignment.variable);
      if (value.is_literal() && low <= value.value && value.value <= high) {
        const auto [word, shift, mask] = variable.field;
        constants[word].first |= mask << shift;
        constants[word].second |= static_cast<Word>(value.value - low) << shift;
      } else if (value.op != Op::variable || value.name != variable.name) {
        branch.setters.push_back({terms.compile(value), variable.field, low, high, &assignment});
      }
    }
  }
  if (!is_fixed) return;
  try {
    std::vector<double> probabilities(branches_.size());
    compute_probabilities(std::vector<Word>(words_).data(), probabilities.data());
    always_fires_ = std::ranges::max(probabilities) > 0;
    fixed_probabilities_ = std::move(probabilities);
  } catch (const InputError&) {
    return;  // the fault comes up again if the command ever fires
  }
}

void Effects::compute_probabilities(const Word* state, double* probabilities) const {
  double sum = 0;
  for (std::size_t k = 0; k < branches_.size(); ++k) {
    sum += probabilities[k] = branches_[k].probability(state);
    if (has_rates_ && !(probabilities[k] >= 0 && markov::is_moderate(probabilities[k]))) {
      fail(command_->updates[k].probability->at,
           fmt::format("this rate is {:.6g}", probabilities[k]),
           "keep it 0, or from 1e-100 to 1e100; or strengthen the guard");
    }
    if (probabilities[k] >= 0) continue;
    fail(command_->updates[k].probability->at,
         fmt::format("this probability is {:.6g}", probabilities[k]),
         "keep it from 0 to 1, or strengthen the guard");
  }
  if (has_rates_ || std::abs(sum - 1) <= 0x1p-52) return;
  if (!(std::abs(sum - 1) <= markov::row_sum_slack)) {
    fail(command_->at, fmt::format("the probabilities of this command sum to {:.10g}, not 1", sum),
         "correct them, or add the missing update; `true` changes nothing");
  }
  for (std::size_t k = 0; k < branches_.size(); ++k) probabilities[k] /= sum;
}

void Effects::refuse_value(const Setter& setter, double value) const {
  fail(setter.assignment->at,
       fmt::format("the command of line {} sets {} to {}, outside its range [{}..{}]",
                   command_->at.line, setter.assignment->name, value, setter.low, setter.high),
       "strengthen the guard, or widen the range");
}

}  // namespace dist::prism
