#include "jobs/vi/answers.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "formats/text/csv.hpp"
#include "jobs/vi/fronts.hpp"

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

Value entry_of(const problem::Properties& all, std::size_t k) {
  const prism::Property& property = all.questions().properties[k];
  const markov::Answer& answer = all.answers()[k];
  const logic::Type type = property.expr->type;
  Value entry = Value::object({{"name", property.name}, {"text", property.text}});
  if (!property.constants.empty()) {
    Value constants = Value::object();
    for (const auto& [name, value] : property.constants)
      constants.set(name, figure(value, logic::Type::integer));
    entry.set("constants", std::move(constants));
  }
  entry.set("value", answer.value ? figure(*answer.value, type) : Value())
      .set("lower", figure(answer.bounds.low, type))
      .set("upper", figure(answer.bounds.high, type));
  if (answer.is_infeasible) entry.set("infeasible", true);
  if (!answer.front.empty()) add_front(entry, property, answer);
  if (all.fault(k)) entry.set("skipped", all.fault(k)->what());
  return entry;
}

std::string shown(const problem::Properties& all, std::size_t k) {
  if (all.fault(k)) return "skipped: " + split(all.fault(k)->what(), '\n').front();
  if (!all.is_answered(k)) return "unfinished";
  const markov::Answer& answer = all.answers()[k];
  const logic::Type type = all.questions().properties[k].expr->type;
  if (answer.is_infeasible) {
    const auto needs_target = [](const logic::Query& query) {
      return query.kind == logic::Query::Kind::reach_reward;
    };
    return fmt::format(
        "infeasible: no policy meets the thresholds{}",
        prism::find_query({&all.questions().properties[k], 1}, needs_target) != nullptr
            ? "\n    R [ F ] is infinite where the target can be missed; for a budget, use R [ C ]"
            : "");
  }
  if (!answer.front.empty()) return "a Pareto front";
  if (answer.is_range)
    return fmt::format("from {:.7g} to {:.7g}", answer.bounds.low, answer.bounds.high);
  if (!answer.value && type == logic::Type::boolean) return "undecided";
  if (!answer.value)
    return fmt::format("undecided, from {} to {}", answer.bounds.low, answer.bounds.high);
  if (answer.bounds.width() == 0) return record::to_plain_text(figure(*answer.value, type));
  // Rounded up, so that it is still a bound.
  const double error =
      std::max(answer.bounds.high - *answer.value, *answer.value - answer.bounds.low);
  return fmt::format("{} ± {:.1e}", *answer.value, 1.05 * error);
}

// Above a list of states, the answer could be taken for a summary of them.
const char* where_it_holds(const problem::Properties& all, std::size_t k) {
  if (!all.is_answered(k) || !all.questions().properties[k].expr->is_print()) return "";
  return all.answers()[k].is_range ? " in the initial states" : " in the initial state";
}

// Of a long curve, evenly spaced points with both ends.
std::string shown_curve(const problem::Properties& all, std::size_t first, std::size_t count) {
  constexpr std::size_t most_in_full = 25, sample = 11;
  const std::size_t rows = count <= most_in_full ? count : sample;
  std::vector<std::pair<std::string, std::string>> points;
  std::size_t width = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t k = first + (rows == count ? row : row * (count - 1) / (rows - 1));
    points.emplace_back(all.questions().properties[k].constants_text(), shown(all, k));
    width = std::max(width, points.back().first.size());
  }
  std::string lines;
  for (const auto& [constants, answer] : points)
    lines += fmt::format("    {:{}}  {}\n", constants, width, answer);
  if (rows < count) lines += fmt::format("    ({} of {} points)\n", rows, format_count(count));
  return lines;
}

}  // namespace

std::size_t answers_listed(const problem::Properties& all) {
  const auto is_settled = [&](std::size_t k) {
    return all.is_answered(k) || (all.fault(k) && all.fault(k)->status() == ExitStatus::bad_input);
  };
  std::size_t count = all.answers().size();
  while (count > 0 && !is_settled(count - 1)) --count;
  return count;
}

Value answers_list(const problem::Properties& all) {
  Value entries = Value::list();
  for (std::size_t k = 0, count = answers_listed(all); k < count; ++k)
    entries.push(entry_of(all, k));
  return entries;
}

std::string answers_table(const problem::Properties& all) {
  const std::set<std::string> own_columns{"name", "text", "value", "lower", "upper"};
  std::set<std::string> constants;
  for (const prism::Property& property : all.questions().properties) {
    for (const auto& [name, value] : property.constants) constants.insert(name);
  }
  std::string rows = "name,text";
  for (const std::string& name : constants)
    rows += ',' + name + (own_columns.contains(name) ? "_" : "");
  rows += ",value,lower,upper\n";
  for (std::size_t k = 0, count = answers_listed(all); k < count; ++k) {
    const Value entry = entry_of(all, k);
    formats::append_text_cell(rows, entry["name"].text());
    formats::append_text_cell(rows += ',', entry["text"].text());
    for (const std::string& name : constants)
      rows += ',' + record::to_plain_text(entry["constants"][name]);
    for (const char* key : {"value", "lower", "upper"})
      rows += ',' + record::to_plain_text(entry[key]);
    rows += '\n';
  }
  return rows;
}

std::string answers_text(const problem::Properties& all, const Evidence& evidence) {
  const std::span asked{all.questions().properties};
  std::string lines;
  for (std::size_t k = 0, count = 0; k < asked.size(); k += count) {
    const prism::Property& property = asked[k];
    count = prism::points_of_first(asked.subspan(k));
    lines += fmt::format("\n  {}{}\n", property.name == property.text ? "" : property.name + ": ",
                         property.text);
    lines += property.constants.empty() ? "    " + shown(all, k) + where_it_holds(all, k) + "\n"
                                        : shown_curve(all, k, count);
    // Of a curve, only the first point that has any.
    const auto note = evidence.notes.lower_bound(k);
    if (note == evidence.notes.end() || note->first >= k + count) continue;
    if (count > 1) lines += fmt::format("    at {},\n", asked[note->first].constants_text());
    lines += note->second;
  }
  return lines;
}

}  // namespace dist::jobs
