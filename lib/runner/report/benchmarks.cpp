#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/files.hpp"
#include "base/units.hpp"
#include "bench/collectives.hpp"
#include "runner/report/results.hpp"
#include "runner/report/section.hpp"

namespace dist::report {
namespace {

// One algorithm at one size, over the repeats.
struct Cell {
  std::vector<double> medians;
  std::vector<double> rates;
  double low = HUGE_VAL;
  double high = 0;
  double wrong = 0;

  Spread time() const { return {spread_of(medians).middle, low, high}; }
  Spread rate() const { return spread_of(rates); }
};

using Sizes = std::map<double, Cell>;

// One point's results.
struct Timings {
  std::string label;
  std::vector<std::pair<std::string, Sizes>> named;  // by algorithm or pattern, in the file's order

  Sizes& operator[](const std::string& name) {
    for (auto& entry : named) {
      if (entry.first == name) return entry.second;
    }
    return named.emplace_back(name, Sizes{}).second;
  }
};

Timings read_timings(std::string label, const Point& point, std::string_view name,
                     std::string_view rate) {
  Timings timings{std::move(label), {}};
  for (const Run& run : point.runs) {
    const std::string path = record::path_in(run.path, "results.csv");
    if (!is_file(path)) continue;
    for (ResultRows rows(path); rows.next();) {
      Cell& cell = timings[rows.text(name)][rows.number("bytes")];
      cell.medians.push_back(rows.number("median_us"));
      cell.rates.push_back(rows.number(rate));
      cell.low = std::min(cell.low, rows.number("p5_us"));
      cell.high = std::max(cell.high, rows.number("p95_us"));
      cell.wrong += rows.number("wrong");
    }
  }
  return timings;
}

// Time and bandwidth against size, side by side.
class SizePlots {
 public:
  SizePlots(const std::string& subject, const std::string& rate)
      : time_{"Latency" + subject,
              "The median time of a call; bars span the 5th to the 95th percentile.",
              size_axis(),
              {"Time (µs)", Scale::log},
              {}},
        rate_{"Bandwidth" + subject,
              "At the median time; bars span any repeats.",
              size_axis(),
              {rate + " (GB/s)"},
              {}} {}

  void add(const std::string& label, const Sizes& sizes) {
    const bool wrong =
        std::any_of(sizes.begin(), sizes.end(), [](auto& size) { return size.second.wrong > 0; });
    time_.curves.push_back(
        {wrong ? label + " (wrong)" : label, {}, label == bench::library_algorithm});
    rate_.curves.push_back(time_.curves.back());
    for (const auto& [bytes, cell] : sizes) {
      time_.curves.back().samples.push_back({bytes, cell.time()});
      rate_.curves.back().samples.push_back({bytes, cell.rate()});
    }
  }

  void draw_into(Section& section) const {
    section.add(draw(time_));
    section.add(draw(rate_));
  }

 private:
  static AxisRequest size_axis() { return {"Size per rank", Scale::bytes}; }

  LinePlot time_;
  LinePlot rate_;
};

std::string size_text(double bytes) { return format_size(std::llround(bytes)); }
std::string several_nodes(const Point& point) { return point.nodes() == "1" ? "" : point.nodes(); }
std::string time_text(double microseconds) { return format_duration(microseconds / 1e6); }

// Adds a row for each size, and returns the cell of `auto` at each; failing that, of our fastest
// right algorithm.
Sizes add_best_rows(TextTable& table, const std::string& variant, const Point& point,
                    const Timings& timings) {
  const bool on_one_node = point.nodes() == "1";
  const auto standing = [&](const std::string& name, const Cell& cell) {
    return std::pair{bench::repeats_another(name, on_one_node), cell.time().middle};
  };
  struct Entry {
    std::string best;
    const Cell* ours = nullptr;
    const Cell* automatic = nullptr;
    const Cell* library = nullptr;
    std::string wrong;
  };
  std::map<double, Entry> entries;
  for (const auto& [name, sizes] : timings.named) {
    for (const auto& [bytes, cell] : sizes) {
      Entry& entry = entries[bytes];
      if (cell.wrong > 0) entry.wrong += (entry.wrong.empty() ? "" : ", ") + name;
      if (name == bench::library_algorithm) entry.library = &cell;
      if (name == bench::library_algorithm || cell.wrong > 0) continue;
      if (name == bench::automatic_algorithm) entry.automatic = &cell;
      if (entry.ours != nullptr && standing(entry.best, *entry.ours) <= standing(name, cell))
        continue;
      entry.best = name;
      entry.ours = &cell;
    }
  }
  const auto median = [](const Cell* cell) { return cell != nullptr ? cell->time().middle : 0; };
  const auto time = [&](const Cell* cell) {
    return cell != nullptr ? time_text(median(cell)) : "";
  };
  const auto scatters = [](const Cell* cell) {
    return cell != nullptr && bench::has_wide_spread(cell->low, cell->high);
  };
  Sizes shown;
  for (const auto& [bytes, entry] : entries) {
    const Cell* ours = entry.automatic != nullptr ? entry.automatic : entry.ours;
    if (ours != nullptr) shown[bytes] = *ours;
    const bool has_ratio = median(ours) > 0 && median(entry.library) > 0;
    table.rows.push_back(
        {variant, std::to_string(point.ranks), several_nodes(point), size_text(bytes), entry.best,
         time(entry.ours),
         entry.ours != nullptr ? fmt::format("{:.2f}", entry.ours->rate().middle) : "",
         time(entry.automatic), time(entry.library),
         has_ratio ? fmt::format("{:.2f}", median(entry.library) / median(ours)) : "",
         scatters(ours) || scatters(entry.library) ? "wide" : "", entry.wrong});
  }
  return shown;
}

void add_heat_maps(Section& section, const std::string& label, const Point& point) {
  const auto has_links = [](const Run& run) {
    return is_file(record::path_in(run.path, "links.csv"));
  };
  const auto run = std::find_if(point.runs.begin(), point.runs.end(), has_links);
  if (run == point.runs.end()) return;

  const std::string reading =
      " Axes give the rank and its host; an outlier in either map has a red frame.";
  HeatMap latency{"Link latency: " + label,
                  "At the smallest size." + reading,
                  "Latency (µs)",
                  std::vector<std::string>(point.ranks),
                  {}};
  HeatMap rate{
      "Link bandwidth: " + label, "At the largest size." + reading, "Bandwidth (GB/s)", {}, {}};
  for (ResultRows rows(record::path_in(run->path, "links.csv")); rows.next();) {
    const int a = rows.below("rank_a", point.ranks);
    const int b = rows.below("rank_b", point.ranks);
    latency.labels[a] = fmt::format("{} ({})", a, rows.text("host_a"));
    latency.labels[b] = fmt::format("{} ({})", b, rows.text("host_b"));
    const bool outlier = rows.text("outlier") == "true";
    for (const auto& [row, column] : {std::pair{a, b}, {b, a}}) {
      latency.cells.push_back({row, column, rows.number("latency_us"), outlier});
      rate.cells.push_back({row, column, rows.number("bandwidth_gbs"), outlier});
    }
  }
  rate.labels = latency.labels;
  section.add(draw(latency));
  section.add(draw(rate));
}

}  // namespace

Section collectives_section(const Study& study) {
  Section section{study.job,
                  {{"variant", "ranks", "nodes", "size", "our best", "time", "bus GB/s", "auto",
                    "MPI", "MPI/ours", "spread", "wrong"}},
                  {}};
  SizePlots overview(" of auto, or else of our best algorithm", "Bus bandwidth");
  std::vector<SizePlots> details;
  for (const Variant& variant : study.variants) {
    for (const Point& point : variant.points) {
      const Timings timings =
          read_timings(study.label_of(variant, point), point, "algorithm", "busbw_gbs");
      overview.add(timings.label, add_best_rows(section.table, variant.label, point, timings));
      const std::string& collective =
          point.runs.front().manifest["settings"]["bench.collective"].text();
      details.emplace_back(fmt::format(" of {}: {}", collective, timings.label), "Bus bandwidth");
      for (const auto& [name, sizes] : timings.named) details.back().add(name, sizes);
    }
  }
  if (details.size() > 1) overview.draw_into(section);
  for (const SizePlots& plots : details) plots.draw_into(section);
  section.table.drop_empty_columns();
  std::vector<std::string>& header = section.table.header;
  if (std::ranges::count(header, "auto") > 0)
    std::ranges::replace(header, std::string("MPI/ours"), "MPI/ours (auto)");
  if (std::ranges::count(header, "spread") > 0) section.note = bench::wide_spread_note;
  return section;
}

Section exchange_section(const Study& study) {
  Section section{
      study.job, {{"variant", "ranks", "nodes", "size", "time", "p5", "p95", "GB/s", "wrong"}}, {}};
  SizePlots plots("", "Bandwidth");
  for (const Variant& variant : study.variants) {
    for (const Point& point : variant.points) {
      const Timings timings =
          read_timings(study.label_of(variant, point), point, "pattern", "bandwidth_gbs");
      for (const auto& [pattern, sizes] : timings.named) {
        plots.add(timings.label, sizes);
        for (const auto& [bytes, cell] : sizes) {
          section.table.rows.push_back(
              {variant.label, std::to_string(point.ranks), several_nodes(point), size_text(bytes),
               time_text(cell.time().middle), time_text(cell.low), time_text(cell.high),
               fmt::format("{:.3f}", cell.rate().middle),
               cell.wrong > 0 ? fmt::format("{}", cell.wrong) : ""});
        }
      }
    }
  }
  plots.draw_into(section);
  for (const Variant& variant : study.variants) {
    for (const Point& point : variant.points)
      add_heat_maps(section, study.label_of(variant, point), point);
  }
  section.table.drop_empty_columns();
  return section;
}

}  // namespace dist::report
