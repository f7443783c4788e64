#include "base/config/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"

namespace dist::config {
namespace {

// Axes that vary as one.
using Group = std::vector<std::size_t>;

std::vector<Group> group_axes(const std::vector<Axis>& axes, const Schema& schema,
                              const Words& together) {
  Group linked;
  for (const std::string& name : together) {
    const auto axis = std::ranges::find_if(axes, [&](const Axis& swept) {
      return swept.key == name || schema.find(swept.key)->flag_name == name;
    });
    if (axis == axes.end()) {
      schema.refuse("sweep.together",
                    fmt::format("sweep.together names {}, which is not swept", name),
                    "give it a list of values under [sweep], or take it out of sweep.together");
    }
    linked.push_back(axis - axes.begin());
    const Axis& first = axes[linked.front()];
    if (axis->values.size() == first.values.size()) continue;
    throw InputError(axis->values[0].where,
                     fmt::format("{} has {} values and {} has {}, but they vary together",
                                 axis->key, axis->values.size(), first.key, first.values.size()),
                     "give them the same number of values");
  }

  std::vector<Group> groups;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (std::ranges::count(linked, axis) == 0) groups.push_back({axis});
    if (!linked.empty() && axis == linked.front()) groups.push_back(linked);
  }
  const auto ranks = std::ranges::find_if(groups, [&](const Group& group) {
    return std::ranges::any_of(group, [&](std::size_t a) { return axes[a].key == "run.ranks"; });
  });
  if (ranks != groups.end()) std::rotate(groups.begin(), ranks, ranks + 1);
  return groups;
}

// "comm-period-10" for each value: safe in a shell and on any file system, and all different.
Words labels_of(const Axis& axis, const Option& option) {
  Words labels;
  for (const Setting& value : axis.values) {
    std::string label = joined(value.words, "+");
    if (option.kind.form == Form::input) label.erase(0, label.rfind('/') + 1);
    label.resize(std::min<std::size_t>(label.size(), 40));
    for (char& letter : label) {
      const bool safe = std::isalnum(static_cast<unsigned char>(letter)) != 0;
      if (!safe && letter != '.' && letter != '+') letter = '-';
    }
    labels.push_back(option.flag_name + "-" + label);
  }
  if (std::set(labels.begin(), labels.end()).size() < labels.size()) {
    for (std::size_t i = 0; i < labels.size(); ++i) labels[i] += fmt::format("-{}", i + 1);
  }
  return labels;
}

}  // namespace

void declare(Schema& schema, SweepOptions& options) {
  schema.table("sweep",
               "Many runs. Any other key may stand here with a list of values, as in "
               "\"run.ranks\" = [1, 2, 4]; each combination is one run");
  schema.add("repeats", options.repeats, count(1), "Runs of each combination, with the same seed")
      .example("3");
  Kind<std::string> key = text();
  key.info = {"a swept key", "KEY"};
  schema.add("together", options.together, key,
             "Keys that take their first values together, then their second, as in weak scaling");
}

std::vector<Point> expand(const Experiment& experiment, const Schema& schema,
                          const SweepOptions& options) {
  const std::vector<Axis>& axes = experiment.axes;
  const std::vector<Group> groups = group_axes(axes, schema, options.together);
  if (axes.empty() && options.repeats == 1) return {};

  const auto length = [&](const Group& group) { return axes[group.front()].values.size(); };
  double total = options.repeats;
  for (const Group& group : groups) total *= static_cast<double>(length(group));
  if (total > max_sweep_points) {
    throw InputError(experiment.file,
                     fmt::format("the sweep has {:.0f} points, and the limit is {}", total,
                                 format_count(max_sweep_points)),
                     "split it into several sweeps; `dist report` takes many folders");
  }

  std::vector<Words> labels;
  labels.reserve(axes.size());
  for (const Axis& axis : axes) labels.push_back(labels_of(axis, *schema.find(axis.key)));

  std::vector<Point> points(static_cast<std::size_t>(total));
  for (std::size_t index = 0; index < points.size(); ++index) {
    Point& point = points[index];
    point.repeat = static_cast<int>(index % options.repeats) + 1;
    point.choices.resize(axes.size());
    std::size_t rest = index / options.repeats;
    for (auto group = groups.rbegin(); group != groups.rend(); rest /= length(*group++)) {
      for (const std::size_t axis : *group) point.choices[axis] = rest % length(*group);
    }

    Words parts;
    for (std::size_t a = 0; a < axes.size(); ++a) parts.push_back(labels[a][point.choices[a]]);
    if (options.repeats > 1) parts.push_back(fmt::format("repeat-{}", point.repeat));
    point.folder = joined(parts, "_");
    if (point.folder.size() > 200) point.folder = fmt::format("{:.200}_{}", point.folder, index);
  }
  return points;
}

Settings settings_at(const Experiment& experiment, const Point& point) {
  Settings settings = experiment.settings;
  std::erase_if(settings, [](const auto& entry) { return entry.first.starts_with("sweep."); });
  for (std::size_t a = 0; a < experiment.axes.size(); ++a) {
    settings[experiment.axes[a].key] = experiment.axes[a].values[point.choices[a]];
  }
  return settings;
}

}  // namespace dist::config
