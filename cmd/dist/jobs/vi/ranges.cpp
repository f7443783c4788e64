#include "jobs/vi/ranges.hpp"

#include "markov/input/prism/model.hpp"

namespace dist::jobs {
namespace {

constexpr std::string_view constants_prefix = "model.constants.";

// Over all points of the sweep.
config::Words words_of(const config::Experiment& experiment, const std::string& key) {
  if (experiment.settings.contains(key)) return experiment.settings.at(key).words;
  config::Words words;
  for (const config::Axis& axis : experiment.axes) {
    if (axis.key != key) continue;
    for (const config::Setting& value : axis.values)
      words.insert(words.end(), value.words.begin(), value.words.end());
  }
  return words;
}

bool is_ranged(const config::Setting& value) {
  return !value.is_list && prism::is_range(value.words.front());
}

bool needs_sweep(const config::Experiment& experiment, const std::string& key) {
  if (!key.starts_with(constants_prefix) ||
      std::ranges::none_of(words_of(experiment, key), prism::is_range))
    return false;
  if (words_of(experiment, "model.properties").empty() &&
      words_of(experiment, "model.property").empty())
    return true;
  return std::ranges::any_of(words_of(experiment, "model.path"), [&](const std::string& path) {
    return prism::is_prism_file(path) &&
           prism::names_used(prism::parse_model(prism::read_source(path)))
               .contains(key.substr(constants_prefix.size()));
  });
}

void spell_out(config::Axis& axis) {
  const std::string name = axis.key.substr(constants_prefix.size());
  for (const config::Setting& given : std::exchange(axis.values, {})) {
    if (!is_ranged(given)) {
      axis.values.push_back(given);
      continue;
    }
    for (const prism::RangeValue& value : prism::range_values(name, given.words.front()))
      axis.values.push_back({{value.text}, false, given.where});
  }
}

}  // namespace

void sweep_ranges(config::Experiment& experiment) {
  for (config::Axis& axis : experiment.axes) {
    if (needs_sweep(experiment, axis.key)) spell_out(axis);
  }
  for (const auto& [key, setting] : config::Settings(experiment.settings)) {
    if (!is_ranged(setting) || !needs_sweep(experiment, key)) continue;
    spell_out(experiment.axes.emplace_back(config::Axis{key, {setting}}));
    experiment.settings.erase(key);
  }
}

}  // namespace dist::jobs
