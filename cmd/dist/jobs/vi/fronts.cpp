#include "jobs/vi/fronts.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "formats/text/csv.hpp"
#include "formats/text/numbers.hpp"

namespace dist::jobs {
namespace {

std::vector<std::string> axes_of(const prism::Property& property) {
  std::vector<std::string> texts;
  for (const logic::ExprPtr& objective : property.expr->operands) {
    if (!objective->query->relation) texts.push_back(objective->name);
  }
  return texts;
}

}  // namespace

void add_front(record::Value& entry, const prism::Property& property,
               const markov::Answer& answer) {
  record::Value objectives = record::Value::list(), corners = record::Value::list();
  for (const std::string& text : axes_of(property)) objectives.push(text);
  for (const auto& point : answer.front) {
    record::Value corner = record::Value::list();
    for (const double figure : point) corner.push(figure);
    corners.push(std::move(corner));
  }
  entry.set("objectives", std::move(objectives)).set("pareto", std::move(corners));
}

std::string front_table(const prism::Property& property, const markov::Answer& answer) {
  const std::vector<std::string> axes = axes_of(property);
  std::string rows;
  formats::append_text_cell(rows, axes[0]);
  formats::append_text_cell(rows += ',', axes[1]);
  for (const auto& [first, second] : answer.front) {
    formats::append_number(rows += '\n', first);
    formats::append_number(rows += ',', second);
  }
  return rows + '\n';
}

// Of a long one, evenly spaced corners with both ends.
std::string shown_front(const std::string& file, const markov::Answer& answer) {
  constexpr std::size_t most_shown = 10;
  const std::size_t count = answer.front.size(), shown = std::min(count, most_shown);
  std::string lines = fmt::format("    {} ({}){}:\n", counted(std::ssize(answer.front), "corner"),
                                  file, shown < count ? ", among them" : "");
  for (std::size_t k = 0; k < shown; ++k) {
    const auto& [first, second] = answer.front[k == 0 ? 0 : k * (count - 1) / (shown - 1)];
    lines += fmt::format("      {:<13.7g} {:.7g}\n", first, second);
  }
  return lines;
}

}  // namespace dist::jobs
