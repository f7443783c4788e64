#include "jobs/vi/answers.hpp"

#include <fmt/core.h>

#include <cmath>

#include "formats/text/csv.hpp"

namespace dist::jobs {
namespace {

using record::Value;

Value figure(double number, logic::Type type) {
  if (std::isinf(number)) return number > 0 ? "inf" : "-inf";
  if (std::isnan(number)) return {};
  if (type == logic::Type::boolean) return number != 0;
  if (type == logic::Type::integer && number == std::floor(number) && std::abs(number) < 0x1p53)
    return static_cast<std::int64_t>(number);
  return number + 0.0;
}

Value entry_of(const prism::Property& property, const markov::Answer& answer) {
  const logic::Type type = property.expr->type;
  return Value::object({{"name", property.name},
                        {"text", property.text},
                        {"value", answer.value ? figure(*answer.value, type) : Value()},
                        {"lower", figure(answer.bounds.low, type)},
                        {"upper", figure(answer.bounds.high, type)}});
}

std::string shown(const prism::Property& property, const markov::Answer& answer) {
  const Value value = entry_of(property, answer)["value"];
  if (value.is_null() && property.expr->type == logic::Type::boolean) return "undecided";
  if (value.is_null())
    return fmt::format("undecided, from {} to {}", answer.bounds.low, answer.bounds.high);
  if (answer.bounds.width() == 0) return record::to_plain_text(value);
  // Rounded up, so that it is still a bound.
  const double error =
      std::max(answer.bounds.high - *answer.value, *answer.value - answer.bounds.low);
  return fmt::format("{} ± {:.1e}", *answer.value, 1.05 * error);
}

}  // namespace

Value answers_list(const problem::Properties& all) {
  Value entries = Value::list();
  for (std::size_t k = 0; k < all.answers().size(); ++k)
    entries.push(entry_of(all.questions().properties[k], all.answers()[k]));
  return entries;
}

std::string answers_table(const problem::Properties& all) {
  std::string rows = "name,text,value,lower,upper\n";
  const Value entries = answers_list(all);
  for (const Value& entry : entries.items()) {
    formats::append_text_cell(rows, entry["name"].text());
    formats::append_text_cell(rows += ',', entry["text"].text());
    for (const char* key : {"value", "lower", "upper"})
      rows += ',' + record::to_plain_text(entry[key]);
    rows += '\n';
  }
  return rows;
}

std::string answers_text(const problem::Properties& all) {
  std::string lines;
  for (std::size_t k = 0; k < all.answers().size(); ++k) {
    const prism::Property& property = all.questions().properties[k];
    lines += fmt::format("\n  {}{}\n    {}\n",
                         property.name == property.text ? "" : property.name + ": ", property.text,
                         shown(property, all.answers()[k]));
  }
  return lines;
}

}  // namespace dist::jobs
