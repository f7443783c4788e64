#include "runner/report/figures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/strings.hpp"
#include "base/units.hpp"

namespace dist::report {
namespace {

using record::Value;

constexpr std::string_view ranks_key = "run.ranks";
// Values that span this factor or more get a logarithmic axis.
constexpr double wide_range = 100;

std::string short_name(const std::string& key) { return printable(key.substr(key.rfind('.') + 1)); }

struct Observation {
  const Series& series;
  const Result& result;
  std::map<std::string, std::vector<Value>> figures;  // over the repeats that ended well
  const Value* properties = nullptr;                  // of the first of those

  Value setting(std::string_view key) const {
    return key == ranks_key ? result.point.ranks : result.typical().manifest["settings"][key];
  }

  // Each is "K = 4".
  std::vector<std::string> settings_but(std::string_view left_out,
                                        const std::vector<std::string>& keys) const {
    std::vector<std::string> texts;
    for (const std::string& key : keys) {
      if (key != left_out) texts.push_back(short_name(key) + " = " + to_plain_text(setting(key)));
    }
    return texts;
  }

  std::optional<Spread> spread(const std::string& name) const {
    if (!figures.contains(name)) return {};
    std::vector<double> numbers;
    for (const Value& figure : figures.at(name)) {
      if (figure.is_number()) numbers.push_back(figure.number());
    }
    return numbers.empty() ? std::nullopt : std::optional(spread_of(numbers));
  }

  std::string cell(const std::string& name) const {
    if (const auto number = spread(name)) return fmt::format("{:.7g}", number->middle);
    return figures.contains(name) ? printable(to_plain_text(figures.at(name).front())) : "";
  }
};

std::vector<Observation> observe(const std::vector<Series>& all, std::vector<std::string>& names) {
  std::vector<Observation> observations;
  for (const Series& series : all) {
    for (const Result& result : series.results) {
      Observation& seen = observations.emplace_back(Observation{series, result});
      for (const Run& run : result.point.runs) {
        const Value& outcome = run.summary["result"];
        // A property's value is proven or null, however the run ended.
        if (run.status() != "ok" && outcome["properties"].is_null()) continue;
        if (seen.properties == nullptr) seen.properties = &outcome["properties"];
        auto figures = record::named_figures(outcome, 0);
        if (!outcome["cv_loss"].is_null()) figures.emplace_back("cv_loss", outcome["cv_loss"]);
        for (const auto& [name, figure] : figures) {
          if (std::ranges::count(names, name) == 0) names.push_back(name);
          seen.figures[name].push_back(figure);
        }
      }
    }
  }
  return observations;
}

std::vector<std::string> varying_keys(const std::vector<Observation>& observations) {
  std::vector<std::string> keys = observations.front().result.typical().manifest["settings"].keys();
  std::erase_if(keys, [&](const std::string& key) {
    const auto is_as_first = [&](const Observation& other) {
      return other.setting(key) == observations.front().setting(key);
    };
    const bool is_incidental =
        key == "name" || (key.starts_with("run.") && key != ranks_key && key != "run.transport");
    return is_incidental || std::ranges::all_of(observations, is_as_first);
  });
  return keys;
}

Scale scale_for(const std::vector<double>& values, Scale usual) {
  const auto [least, most] = std::ranges::minmax(values);
  return least > 0 && most >= wide_range * least ? Scale::log : usual;
}

void add_sample(std::vector<Curve>& curves, const std::string& label, const Sample& sample) {
  if (std::ranges::count(curves, label, &Curve::label) == 0) curves.push_back({label});
  std::ranges::find(curves, label, &Curve::label)->samples.push_back(sample);
}

// Empty unless some curve has two samples.
std::optional<Figure> draw_against(const std::string& name, const std::string& key,
                                   const std::string& caption, std::vector<Curve> curves) {
  if (std::ranges::none_of(curves, [](const Curve& curve) { return curve.samples.size() > 1; }))
    return {};
  std::vector<double> xs;
  std::vector<double> ys;
  for (Curve& curve : curves) {
    if (curve.label.empty()) curve.label = printable(name);
    std::ranges::stable_sort(curve.samples, {}, &Sample::x);
    for (const Sample& sample : curve.samples) {
      xs.push_back(sample.x);
      ys.push_back(sample.y.middle);
    }
  }
  // A range has even steps.
  const bool is_range = key.find('.') == key.npos;
  const Scale x_scale = key == ranks_key ? Scale::doubling
                        : is_range       ? Scale::linear
                                         : scale_for(xs, Scale::linear);
  return draw(LinePlot{fmt::format("{} against {}", printable(name), short_name(key)),
                       caption,
                       {short_name(key), x_scale},
                       {printable(name), scale_for(ys, Scale::linear)},
                       curves});
}

// A curve for each combination of the other keys. Against the ranks, that is each variant.
std::optional<Figure> plot(const std::vector<Observation>& observations, const std::string& name,
                           const std::string& key, const std::vector<std::string>& keys) {
  std::vector<Curve> curves;
  for (const Observation& seen : observations) {
    const std::optional<Spread> figure = seen.spread(name);
    if (!figure || !seen.setting(key).is_number()) continue;
    add_sample(curves,
               key == ranks_key ? seen.series.variant.label
                                : printable(joined(seen.settings_but(key, keys), ", ")),
               {seen.setting(key).number(), *figure});
  }
  return draw_against(name, key, "The median over any repeats; bars span them.", std::move(curves));
}

// The constant that takes the most values among these entries of one property.
std::string longest_range(const std::vector<std::pair<const Observation*, const Value*>>& entries) {
  std::map<std::string, std::set<double>> values;
  for (const auto& [seen, entry] : entries) {
    const Value& constants = (*entry)["constants"];
    for (const std::string& key : constants.keys()) values[key].insert(constants[key].number());
  }
  return std::ranges::max_element(values, {}, [](const auto& one) { return one.second.size(); })
      ->first;
}

// Each property that was asked over a range, with a curve for each combination of the other
// constants and keys. The answers do not depend on the ranks.
void add_ranges(Section& section, const std::vector<Observation>& observations,
                const std::vector<std::string>& keys) {
  std::map<std::string, std::vector<std::pair<const Observation*, const Value*>>> by_name;
  std::set<std::vector<std::string>> variants;
  for (const Observation& seen : observations) {
    if (seen.properties == nullptr || !variants.insert(seen.settings_but(ranks_key, keys)).second)
      continue;
    for (const Value& entry : seen.properties->items()) {
      if (!entry["constants"].keys().empty())
        by_name[entry["name"].text()].emplace_back(&seen, &entry);
    }
  }
  for (const auto& [name, entries] : by_name) {
    const std::string key = longest_range(entries);
    std::vector<Curve> curves;
    for (const auto& [seen, entry] : entries) {
      const Value &constants = (*entry)["constants"], &value = (*entry)["value"];
      const bool is_truth = value.type() == Value::Type::boolean;
      if (!constants[key].is_number() || (!value.is_number() && !is_truth)) continue;
      std::vector<std::string> others = seen->settings_but(ranks_key, keys);
      for (const std::string& other : constants.keys()) {
        if (other != key) others.push_back(other + " = " + to_plain_text(constants[other]));
      }
      add_sample(curves, printable(joined(others, ", ")),
                 {constants[key].number(), {value.number(value.boolean() ? 1 : 0)}});
    }
    section.add(
        draw_against(name, key, printable((*entries[0].second)["text"].text()), std::move(curves)));
  }
}

// Each Pareto front, with a curve for each combination of constants and keys.
void add_fronts(Section& section, const std::vector<Observation>& observations,
                const std::vector<std::string>& keys) {
  std::map<std::string, LinePlot> plots;
  std::set<std::vector<std::string>> variants;
  for (const Observation& seen : observations) {
    if (seen.properties == nullptr || !variants.insert(seen.settings_but(ranks_key, keys)).second)
      continue;
    for (const Value& entry : seen.properties->items()) {
      const std::vector<Value>& axes = entry["objectives"].items();
      if (axes.size() != 2) continue;
      const LinePlot empty{
          "Pareto front of " + printable(entry["name"].text()),
          "A policy achieves each point of the line, and none does better in both.",
          {printable(axes[0].text()), Scale::linear},
          {printable(axes[1].text()), Scale::linear}};
      std::vector<std::string> others = seen.settings_but(ranks_key, keys);
      for (const std::string& name : entry["constants"].keys())
        others.push_back(name + " = " + to_plain_text(entry["constants"][name]));
      Curve& curve = plots.try_emplace(empty.title, empty)
                         .first->second.curves.emplace_back(
                             Curve{others.empty() ? "front" : printable(joined(others, ", "))});
      for (const Value& corner : entry["pareto"].items()) {
        if (corner.items().size() == 2)
          curve.samples.push_back({corner.items()[0].number(), {corner.items()[1].number()}});
      }
    }
  }
  for (const auto& [title, front] : plots) section.add(draw(front));
}

}  // namespace

void add_figures(Section& section, const std::vector<Series>& all) {
  std::vector<std::string> names;
  const std::vector<Observation> observations = observe(all, names);
  const std::vector<std::string> keys = varying_keys(observations);
  add_ranges(section, observations, keys);
  add_fronts(section, observations, keys);
  for (const std::string& name : names) {
    section.table.header.push_back(printable(name));
    for (std::size_t row = 0; row < observations.size(); ++row)
      section.table.rows[row].push_back(observations[row].cell(name));
    for (const std::string& key : keys) {
      // A solver's answer does not depend on its ranks.
      if (key != ranks_key || section.job == "exec")
        section.add(plot(observations, name, key, keys));
    }
  }
}

}  // namespace dist::report
