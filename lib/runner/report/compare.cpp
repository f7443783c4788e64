#include "runner/report/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"
#include "runner/record/claim.hpp"
#include "runner/report/plots.hpp"
#include "runner/report/results.hpp"
#include "runner/report/study.hpp"

namespace dist::report {
namespace {

using record::Value;

// The standard deviation of a time between runs on a shared virtual machine. Much of it is drift
// over seconds or days, which repeats do not show. Calls of microseconds also move with the cores
// that their ranks land on.
constexpr double solver_noise = 0.13;
constexpr double benchmark_noise = 0.15;
// Reading the input is compared too where it is this share of a run, and this long.
constexpr double notable_load_share = 0.2;
constexpr double notable_load_seconds = 0.1;

struct Side {
  std::vector<Run> runs;
  std::vector<std::string> swept_keys;
};

Side read_side(const std::string& folder) {
  if (!record::is_sweep_folder(folder)) return {{Run{record::read_run(folder)}}, {}};
  const record::SweepFolder sweep = record::read_sweep(folder);
  Side side{{}, sweep.keys};
  for (const record::SweepPoint& point : sweep.points) {
    const std::string path = record::path_in(folder, point.folder);
    if (record::is_run_folder(path)) side.runs.push_back({record::read_run(path)});
  }
  return side;
}

// A path goes by its last parts, since last week's copy of an input may have lain elsewhere.
std::string shown(const Value& value, int path_parts) {
  std::string text = value.is_null() ? "unset" : to_plain_text(value);
  if (!text.starts_with('/')) return printable(text);
  const std::vector<std::string> parts = split(text, '/');
  return printable(joined(
      {parts.end() - std::min<std::ptrdiff_t>(path_parts, std::ssize(parts)), parts.end()}, "/"));
}

// As many parts of a path as tell the values of a key apart.
int parts_needed(const Side& side, const std::string& key) {
  const auto distinct = [&](int parts) {
    std::set<std::string> names;
    for (const Run& run : side.runs) names.insert(shown(run.manifest["settings"][key], parts));
    return names.size();
  };
  const std::size_t all = distinct(std::numeric_limits<int>::max());
  int parts = 1;
  while (distinct(parts) < all) ++parts;
  return parts;
}

using Keys = std::map<std::string, int>;  // those that are swept, with parts_needed

std::string point_of(const Run& run, const Keys& keys) {
  std::vector<std::string> parts{counted(run.manifest["ranks"].integer(), "rank")};
  for (const auto& [key, path_parts] : keys) {
    if (key != "run.ranks")
      parts.push_back(key.substr(key.find('.') + 1) + " = " +
                      shown(run.manifest["settings"][key], path_parts));
  }
  return joined(parts, ", ");
}

bool is_benchmark(const Run& run) {
  return run.manifest["job"] == "allreduce-bench" || run.manifest["job"] == "exchange";
}

struct Timed {
  std::map<std::string, std::vector<double>> seconds;  // by measure, over the repeats
  bool has_failed = false;  // some repeat failed, was stopped or was killed
  bool has_converged = false;
};

void add_metric_of(Timed& timed, const Run& run, const std::string& metric) {
  for (const auto& [name, figure] : record::named_figures(run.summary["result"])) {
    if (name != metric || !figure.is_number()) continue;
    if (figure.number() <= 0) {
      throw InputError(run.path,
                       fmt::format("{} is {}, and a ratio needs figures above 0", printable(name),
                                   figure.number()),
                       "compare a time or a rate; give the program more work if it rounds to 0");
    }
    timed.seconds[printable(name)].push_back(figure.number());
  }
}

void require_metric(const Side& side, const std::string& folder, const std::string& metric) {
  std::set<std::string> names;
  for (const Run& run : side.runs) {
    for (const auto& figure : record::named_figures(run.summary["result"]))
      names.insert(figure.first);
  }
  // A side on which nothing ended well is reported as that.
  const auto is_ok = [](const Run& run) { return run.status() == "ok"; };
  if (names.contains(metric) || std::ranges::none_of(side.runs, is_ok)) return;
  throw InputError(folder, fmt::format("has no metric {:.80}", metric),
                   names.empty()
                       ? "give the runs one under exec.metrics, or drop --metric"
                       : "choose among " + printable(joined({names.begin(), names.end()}, ", ")));
}

void add_times(Timed& timed, const Run& run, const std::optional<JudgedMetric>& metric) {
  const bool has_ended_well = run.status() == "ok" || run.status() == "not-converged";
  timed.has_failed |= !has_ended_well && !record::FolderLock::is_held(run.path);
  timed.has_converged |= run.status() == "ok";
  if (!has_ended_well) return;
  if (metric) return add_metric_of(timed, run, metric->name);
  const auto add = [&](const std::string& measure, double seconds) {
    if (seconds > 0) timed.seconds[measure].push_back(seconds);
  };
  if (!is_benchmark(run)) {
    add("work", run.work_seconds());
    add("load", run.summary["seconds"]["load"].number());
    return;
  }
  const bool is_exchange = run.manifest["job"] == "exchange";
  for (ResultRows rows(record::path_in(run.path, "results.csv")); rows.next();) {
    const std::string name = is_exchange ? rows.text("pattern")
                                         : run.manifest["settings"]["bench.collective"].text() +
                                               " " + rows.text("algorithm");
    add(fmt::format("{} at {}", name, format_size(std::llround(rows.number("bytes")))),
        rows.number("median_us") / 1e6);
  }
}

std::map<std::string, Timed> times_of(const Side& side, const Keys& keys,
                                      const std::optional<JudgedMetric>& metric) {
  std::map<std::string, Timed> points;
  for (const Run& run : side.runs) add_times(points[point_of(run, keys)], run, metric);
  return points;
}

bool is_notable_load(const Timed& timed) {
  if (!timed.seconds.contains("load") || !timed.seconds.contains("work")) return false;
  const double load = spread_of(timed.seconds.at("load")).middle;
  const double work = spread_of(timed.seconds.at("work")).middle;
  return load >= notable_load_seconds && load >= notable_load_share * (load + work);
}

void add_rows(Comparison& result, const std::string& point, const Timed& before,
              const Timed& after) {
  const bool is_lost = !after.has_converged && (after.has_failed || !after.seconds.empty());
  if ((before.has_converged && is_lost) || (after.has_failed && !before.has_failed)) {
    const auto& [measure, seconds] = *before.seconds.rbegin();
    result.rows.push_back(
        {point, measure, seconds, {}, {HUGE_VAL, HUGE_VAL, HUGE_VAL, Verdict::slower}});
    return;
  }
  for (const auto& [measure, seconds] : before.seconds) {
    if (!result.metric && measure == "load" && !is_notable_load(before) && !is_notable_load(after))
      continue;
    if (after.seconds.contains(measure))
      result.rows.push_back({point, measure, seconds, after.seconds.at(measure)});
  }
}

// Every value that the runs have for each field of their manifests, and for each key.
std::map<std::string, std::set<std::string>> facts_of(const Side& side, const Keys& keys) {
  std::map<std::string, std::set<std::string>> facts;
  for (const Run& run : side.runs) {
    for (const char* field : {"version", "commit", "compiler", "mpi"})
      facts[field].insert(run.manifest[field].text());
    for (const Value& host : run.manifest["hosts"].items()) facts["hosts"].insert(host.text());
    for (const Value& input : run.manifest["inputs"].items()) {
      const std::string name = input["name"].is_null() ? "" : input["name"].text() + " ";
      facts["checksum of " + input["key"].text()].insert(name + input["checksum"].text());
    }
    const Value& settings = run.manifest["settings"];
    for (const std::string& key : settings.keys()) {
      if (!keys.contains(key) && key != "name" && key != "run.ranks")
        facts[key].insert(settings[key].is_null() ? "unset" : to_plain_text(settings[key]));
    }
  }
  return facts;
}

void add_differences(Comparison& result, const Side& before, const Side& after, const Keys& keys) {
  const auto listed = [](const std::set<std::string>& values) {
    return printable(joined({values.begin(), values.end()}, ", "));
  };
  auto old_facts = facts_of(before, keys);
  auto new_facts = facts_of(after, keys);
  // Any other key that one side lacks came with a later version of dist.
  for (const auto& [one, other] : {std::pair{&old_facts, &new_facts}, {&new_facts, &old_facts}}) {
    for (const auto& fact : *one) {
      if (fact.first.starts_with("exec.environment.")) other->insert({fact.first, {"unset"}});
    }
  }
  for (auto& [what, values] : old_facts) {
    if (!new_facts.contains(what) || new_facts[what] == values) continue;
    std::set<std::string>& new_values = new_facts[what];
    // Of a program's many files, those that are the same would only hide the others.
    if (what.starts_with("checksum of exec."))
      std::erase_if(values, [&](const std::string& value) { return new_values.erase(value) > 0; });
    result.differences.push_back({printable(what), listed(values), listed(new_values)});
  }
}

// A rate is judged as the time that it stands for.
Ratio judge(Comparison::Row row, const Comparison& result, const Tolerances& tolerances) {
  if (result.metric && result.metric->higher_is_better) {
    for (std::vector<double>* values : {&row.old_values, &row.new_values})
      std::ranges::transform(*values, values->begin(), [](double rate) { return 1 / rate; });
  }
  return compare_times(row.old_values, row.new_values, tolerances);
}

}  // namespace

Comparison compare(const std::string& old_folder, const std::string& new_folder,
                   const CompareOptions& options) {
  const Side before = read_side(old_folder);
  const Side after = read_side(new_folder);
  Comparison result{.threshold = options.threshold, .metric = options.metric};
  if (before.runs.empty() || after.runs.empty() ||
      before.runs.front().manifest["job"] != after.runs.front().manifest["job"])
    return result;

  if (options.metric) {
    require_metric(before, old_folder, options.metric->name);
    require_metric(after, new_folder, options.metric->name);
  }

  Keys keys;
  for (const Side* side : {&before, &after}) {
    for (const std::string& key : side->swept_keys)
      keys[key] = std::max(keys[key], parts_needed(*side, key));
  }
  const auto old_points = times_of(before, keys, options.metric);
  auto new_points = times_of(after, keys, options.metric);
  for (const auto& [point, timed] : old_points) {
    const std::size_t rows = result.rows.size();
    if (!timed.seconds.empty() && new_points.contains(point))
      add_rows(result, point, timed, new_points[point]);
    if (result.rows.size() == rows) result.unmatched.push_back(point);
    new_points.erase(point);
  }
  for (const auto& [point, timed] : new_points) result.unmatched.push_back(point);

  const Tolerances tolerances{
      options.threshold,
      options.noise.value_or(is_benchmark(before.runs.front()) ? benchmark_noise : solver_noise),
      result.rows.size()};
  for (Comparison::Row& row : result.rows) {
    if (!row.new_values.empty()) row.ratio = judge(row, result, tolerances);
  }
  std::ranges::stable_sort(result.rows, std::greater(), [](const Comparison::Row& row) {
    return std::pair(row.ratio.verdict == Verdict::slower, row.ratio.value);
  });
  add_differences(result, before, after, keys);
  return result;
}

}  // namespace dist::report
