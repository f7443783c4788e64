#include "command.hpp"

#include <fmt/core.h>

#include "base/config/render.hpp"

namespace dist::cli {

std::optional<std::string> Arguments::value(std::string_view flag) const {
  std::optional<std::string> last;
  for (const config::FlagValue& given : flags) {
    if (given.name == flag) last = given.value;
  }
  return last;
}

std::vector<Flag> flags_of(const config::Schema& schema) {
  std::vector<Flag> flags;
  for (const config::Option& option : schema.options()) {
    std::string help = option.help;
    if (option.kind.form == config::Form::plain) help += ". Takes " + config::takes(option);
    const std::string usual = config::default_value(option);
    if (!usual.empty()) help += fmt::format(" (default {})", usual);
    flags.push_back({.name = option.flag_name,
                     .placeholder = option.kind.placeholder,
                     .help = help,
                     .group = flag_group(option.table),
                     .negatable = option.kind.form == config::Form::boolean,
                     .choices = option.kind.keywords});
  }
  return flags;
}

std::string flag_group(const std::string& table) {
  return table.empty() ? Flag().group : fmt::format("Keys of [{}]", table);
}

Flag set_flag() {
  return {"set", "KEY=VALUE", "Set any key, as in --set run.seed=7; lists and quotes as in TOML"};
}

}  // namespace dist::cli
