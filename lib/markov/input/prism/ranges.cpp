#include "markov/input/prism/ranges.hpp"

#include <fmt/core.h>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "markov/input/prism/scope.hpp"
#include "markov/logic/exact.hpp"
#include "markov/logic/precise.hpp"

namespace dist::prism {
namespace {

std::optional<mpq_class> fraction_in(const std::string& text) {
  try {
    const ExprPtr number = Scope().constant(*parse_expression({"", text}), Type::real, "");
    const Share whole{number.get()};
    const Exact exact = sum_exactly({&whole, 1}, nullptr);
    if (std::isfinite(number->value) && exact.is_rational()) return exact.fraction;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the caller's message says more
  }
  return std::nullopt;
}

// As a short decimal number if it is one, and otherwise as a quotient.
RangeValue spelled(const mpq_class& fraction) {
  const Bounds around = bounds_around(fraction);
  for (const double near : {around.low, around.high}) {
    if (Exact::parse(fmt::format("{}", std::abs(near))).fraction == abs(fraction))
      return {fmt::format("{}", near + 0.0), near + 0.0};
  }
  const auto literal_of = [](const mpz_class& whole) {
    return whole.get_str() + (abs(whole) < 0x1p53 ? "" : ".0");
  };
  const bool is_nearer_low = fraction - around.low < around.high - fraction;
  return {literal_of(fraction.get_num()) + "/" + literal_of(fraction.get_den()),
          is_nearer_low ? around.low : around.high};
}

std::vector<SyntaxPtr> expressions_of(const ModelSyntax& model) {
  std::vector<SyntaxPtr> all{model.initial};
  const auto declare = [&](const Declaration& variable) {
    all.insert(all.end(), {variable.low, variable.high, variable.initial});
  };
  std::ranges::for_each(model.globals, declare);
  for (const ModuleSyntax& module : model.modules) {
    std::ranges::for_each(module.variables, declare);
    for (const auto& [old_name, name] : module.renaming)
      all.push_back(parsed({.form = Form::name, .name = name}));
    for (const auto& command : module.commands) {
      all.push_back(command.guard);
      for (const auto& update : command.updates) {
        all.push_back(update.probability);
        for (const auto& assignment : update.assignments) all.push_back(assignment.value);
      }
    }
  }
  for (const RewardsSyntax& rewards : model.rewards) {
    for (const auto& item : rewards.items) all.insert(all.end(), {item.guard, item.value});
  }
  return all;
}

}  // namespace

bool is_range(std::string_view text) {
  return text.find(':') != text.npos && text.find('?') == text.npos;
}

std::vector<RangeValue> range_values(const std::string& name, const std::string& text) {
  const std::string where = fmt::format("--constants {}={:.80}", name, text);
  const std::vector<std::string> parts = split(text, ':');
  const auto first = fraction_in(parts.front()), last = fraction_in(parts.back());
  const auto step = fraction_in(parts.size() == 3 ? parts[1] : "1");
  if (parts.size() > 3 || !first || !step || !last) {
    throw InputError(where, "this is no range of numbers",
                     "write FIRST:LAST or FIRST:STEP:LAST, as in 0:0.5:10");
  }
  if (*step <= 0 || *last < *first) {
    throw InputError(where, *step <= 0 ? "the step is not above 0" : "the range is empty",
                     "write FIRST:STEP:LAST, from the least value up");
  }
  if ((*last - *first) / *step >= max_range_values) {
    throw InputError(where,
                     fmt::format("the range has over {} values", format_count(max_range_values)),
                     "take a larger step, as in FIRST:STEP:LAST");
  }
  std::vector<RangeValue> values;
  for (mpq_class value = *first; value <= *last; value += *step) values.push_back(spelled(value));
  return values;
}

std::set<std::string> names_used(const ModelSyntax& model) {
  std::map<std::string, SyntaxPtr> definitions;
  for (const Definition& one : model.constants) definitions[one.name] = one.value;
  for (const Definition& one : model.formulas) definitions[one.name] = one.value;
  for (const Definition& one : model.labels) definitions[in_quotes(one.name)] = one.value;
  std::set<std::string> used;
  for (std::vector<SyntaxPtr> pending = expressions_of(model); !pending.empty();) {
    const SyntaxPtr expr = std::move(pending.back());
    pending.pop_back();
    if (!expr) continue;
    pending.insert(pending.end(), expr->operands.begin(), expr->operands.end());
    if (expr->form != Form::name && expr->form != Form::label) continue;
    const std::string key = expr->form == Form::label ? in_quotes(expr->name) : expr->name;
    if (used.insert(key).second) pending.push_back(definitions[key]);
  }
  return used;
}

}  // namespace dist::prism
