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

struct Observation {
  const Series& series;
  const Result& result;
  std::map<std::string, std::vector<Value>> figures;  // over the repeats that ended well

  Value setting(std::string_view key) const {
    return key == ranks_key ? result.point.ranks : result.typical().manifest["settings"][key];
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
        if (run.status() != "ok") continue;
        const Value& outcome = run.summary["result"];
        auto figures = record::named_figures(outcome);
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

std::string short_name(const std::string& key) { return printable(key.substr(key.rfind('.') + 1)); }

Scale scale_for(const std::vector<double>& values, Scale usual) {
  const auto [least, most] = std::ranges::minmax(values);
  return least > 0 && most >= wide_range * least ? Scale::log : usual;
}

// A curve for each combination of the other keys. Against the ranks, that is each variant.
std::optional<Figure> plot(const std::vector<Observation>& observations, const std::string& name,
                           const std::string& key, const std::vector<std::string>& keys) {
  std::vector<Curve> curves;
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Observation& seen : observations) {
    const std::optional<Spread> figure = seen.spread(name);
    if (!figure || !seen.setting(key).is_number()) continue;
    std::vector<std::string> others;
    for (const std::string& other : keys) {
      if (other != key)
        others.push_back(short_name(other) + " = " + to_plain_text(seen.setting(other)));
    }
    std::string label =
        key == ranks_key ? seen.series.variant.label : printable(joined(others, ", "));
    if (label.empty()) label = printable(name);
    if (std::ranges::count(curves, label, &Curve::label) == 0) curves.push_back({label});
    std::ranges::find(curves, label, &Curve::label)
        ->samples.push_back({xs.emplace_back(seen.setting(key).number()), *figure});
    ys.push_back(figure->middle);
  }
  if (std::ranges::none_of(curves, [](const Curve& curve) { return curve.samples.size() > 1; }))
    return {};
  for (Curve& curve : curves) std::ranges::stable_sort(curve.samples, {}, &Sample::x);
  return draw(
      LinePlot{fmt::format("{} against {}", printable(name), short_name(key)),
               "The median over any repeats; bars span them.",
               {short_name(key), key == ranks_key ? Scale::doubling : scale_for(xs, Scale::linear)},
               {printable(name), scale_for(ys, Scale::linear)},
               curves});
}

}  // namespace

void add_figures(Section& section, const std::vector<Series>& all) {
  std::vector<std::string> names;
  const std::vector<Observation> observations = observe(all, names);
  const std::vector<std::string> keys = varying_keys(observations);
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
