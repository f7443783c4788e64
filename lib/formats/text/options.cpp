#include "formats/text/options.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "formats/text/lines.hpp"

namespace dist::formats {

std::string TableReading::line() const {
  std::string text =
      fmt::format("{}: separator {}, decimal '{}', {}, {}", path,
                  separator.size() == 1 ? in_quotes(separator) : separator, decimal,
                  header_line ? fmt::format("header on line {}", *header_line) : "no header",
                  counted(rows, "row"));
  constexpr std::size_t most_names = 12;
  std::vector<std::string> described;
  for (const Column& first : columns) {
    if (std::ranges::count(described, first.role) > 0) continue;
    described.push_back(first.role);
    std::vector<std::string> names;
    for (const auto& [name, role] : columns) {
      if (role == first.role) names.push_back(name.starts_with("column ") ? name : in_quotes(name));
    }
    if (const std::size_t count = names.size(); count > most_names) {
      names = {names[0], names[1], "...", fmt::format("{} ({} in all)", names.back(), count)};
    }
    text += fmt::format("; {}: {}", first.role, joined(names, ", "));
  }
  return text;
}

}  // namespace dist::formats
