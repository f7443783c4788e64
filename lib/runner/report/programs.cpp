// What a report says of `dist exec`.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/units.hpp"
#include "runner/report/figures.hpp"
#include "runner/report/ratio.hpp"
#include "runner/report/scaling.hpp"

namespace dist::report {
namespace {

using record::Value;

// All that defines a point but the preload.
std::string twin_key(const Result& result) {
  Value settings = result.typical().manifest["settings"];
  return to_json(settings.set("exec.preload", {}).set("name", {}));
}

bool has_preload(const Result& result) {
  return result.typical().manifest["settings"]["exec.preload"].boolean();
}

struct Profile {
  std::map<std::string, double> seconds;  // by collective
  std::map<std::string, std::map<double, double>> seconds_by_size;
  double share = 0;  // of the time from MPI_Init to MPI_Finalize
  bool exists = false;

  explicit Profile(const Result& result) {
    const auto runs = static_cast<double>(result.middle_runs.size());
    for (const Run* run : result.middle_runs) {
      const Value stored = record::read_stored_json(record::path_in(run->path, "collectives.json"));
      exists |= !stored.is_null();
      share += run->summary["result"]["collective_share"].number() / runs;
      for (const Value& row : stored["collectives"].items()) {
        const std::string name = printable(row["collective"].text());
        seconds[name] += row["seconds"].number() / runs;
        seconds_by_size[name][row["up_to_bytes"].number()] += row["seconds"].number() / runs;
      }
    }
  }
};

// A ratio of medians is stated only where the repeats set the two apart.
std::string preload_gain(const Result& without, const Result& with) {
  if (std::min(without.counted_runs.size(), with.counted_runs.size()) < enough_repeats)
    return "too few repeats";
  const bool overlap = with.work->low <= without.work->high && without.work->low <= with.work->high;
  return overlap ? "unclear" : fmt::format("{:.2f}", without.work->middle / with.work->middle);
}

void add_collectives(Section& section, const std::vector<const Result*>& results) {
  std::map<std::string, const Result*> without_preload;
  for (const Result* result : results) {
    if (result->work && !has_preload(*result)) without_preload[twin_key(*result)] = result;
  }
  BarPlot spent{
      "Time in collectives",
      "The median work time, split by the mean over the ranks. A collective's time includes "
      "waiting for the other ranks.",
      "Work time (s)",
      {"allreduce", "broadcast", "reduce", "allgather", "barrier", "other"},
      {}};
  LinePlot sizes{"Collectives by size",
                 "The time of a rank in all calls of up to each size.",
                 {"Size per rank", Scale::bytes},
                 {"Time (s)", Scale::log},
                 {}};
  section.table.header.insert(section.table.header.end(), {"in collectives", "preload gain"});
  auto row = section.table.rows.begin();
  for (const Result* result : results) {
    Profile profile(*result);
    const auto twin = without_preload.find(twin_key(*result));
    const bool has_gain = result->work && has_preload(*result) && twin != without_preload.end();
    row->push_back(profile.exists ? fmt::format("{:.0f}%", 100 * profile.share) : "");
    row++->push_back(has_gain ? preload_gain(*twin->second, *result) : "");
    if (!profile.exists || !result->work) continue;

    Bar& bar = spent.bars.emplace_back(Bar{result->label});
    double rest = result->work->middle;
    for (const std::string& name : spent.part_labels)
      rest -= bar.parts.emplace_back(profile.seconds[name]);
    bar.parts.back() = std::max(rest, 0.0);
    for (const auto& [name, by_size] : profile.seconds_by_size) {
      Curve curve{name + ", " + result->label};
      for (const auto& [bytes, seconds] : by_size) {
        if (bytes > 0) curve.samples.push_back({bytes, {seconds}});
      }
      sizes.curves.push_back(curve);
    }
  }
  const auto has_gain = [](const auto& cells) { return !cells.back().empty(); };
  if (std::ranges::any_of(section.table.rows, has_gain)) {
    section.note += fmt::format(
        "{}The preload's gain is the median time without it over that with it. It needs {} repeats "
        "of each, and is unclear where their ranges overlap.",
        section.note.empty() ? "" : " ", enough_repeats);
  }
  section.add(draw(spent));
  section.add(draw(sizes));
}

}  // namespace

Section program_section(const Study& study) {
  const std::vector<Series> all = series_of(study);
  std::vector<const Result*> results;
  BarPlot times{"Time",
                "The median, from the start of the launcher to its end.",
                "Work time (s)",
                {"work"},
                {}};
  for (const Series& series : all) {
    for (const Result& result : series.results) {
      results.push_back(&result);
      if (result.work) times.bars.push_back({result.label, {result.work->middle}});
    }
  }
  Section section = scaling_section(study, all);
  add_scaling_plots(section, all);
  if (section.figures.empty()) section.add(draw(times));
  add_figures(section, all);
  add_collectives(section, results);
  section.table.drop_empty_columns();
  return section;
}

}  // namespace dist::report
