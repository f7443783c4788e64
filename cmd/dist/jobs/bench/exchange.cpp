#include "bench/exchange.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text_table.hpp"
#include "base/units.hpp"
#include "jobs/bench/benchmark.hpp"
#include "jobs/registry.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/exchange.hpp"

namespace dist::jobs {
namespace {

using record::Value;

enum class Pattern { hypercube, all_pairs };

config::Kind<Pattern> pattern_kind() {
  return config::choice<Pattern>(
      {{"hypercube", Pattern::hypercube}, {"all-pairs", Pattern::all_pairs}});
}

std::string time_of(const Value& us) { return format_duration(us.number() / 1e6); }

std::string table_of(const Series& series) {
  TextTable table{{"size", "time", "p5", "p95", "GB/s"}};
  for (const Value& size : series.sizes) {
    const Value& row = size["rows"].items().front();
    table.rows.push_back({format_size(row["bytes"].integer()), time_of(row["median_us"]),
                          time_of(row["p5_us"]), time_of(row["p95_us"]),
                          fmt::format("{:.3f}", row["bandwidth_gbs"].number())});
  }
  return table.aligned();
}

std::vector<double> numbers_in(const Value& list) {
  std::vector<double> numbers;
  for (const Value& item : list.items()) numbers.push_back(item.number());
  return numbers;
}

// Latency comes from the smallest size, and bandwidth from the largest.
std::vector<Value> link_rows(const Comm& comm, const Series& series) {
  const std::vector<bench::Link> links = bench::all_links(comm);
  const std::vector<double> shortest = numbers_in(series.sizes.front()["link_seconds"]);
  const std::vector<double> longest = numbers_in(series.sizes.back()["link_seconds"]);
  const double bytes = series.sizes.back()["rows"].items().front()["bytes"].number();
  const std::vector<double> slow_start = bench::slowdowns(links, shortest);
  const std::vector<double> slow_flow = bench::slowdowns(links, longest);
  std::vector<std::int64_t> wrong(links.size());
  for (const Value& size : series.sizes) {
    for (const Value& fault : size["faults"].items()) {
      wrong.at(fault["link"].integer()) += fault["wrong"].integer();
    }
  }

  std::vector<Value> rows;
  for (std::size_t k = 0; k < links.size(); ++k) {
    const double slowdown = std::max(slow_start[k], slow_flow[k]);
    rows.push_back(Value::object({{"rank_a", links[k].low},
                                  {"rank_b", links[k].high},
                                  {"host_a", comm.host(links[k].low)},
                                  {"host_b", comm.host(links[k].high)},
                                  {"latency_us", microseconds(shortest[k])},
                                  {"bandwidth_gbs", gigabytes_per_second(bytes / longest[k])},
                                  {"slowdown", std::round(100 * slowdown) / 100},
                                  {"outlier", slowdown >= bench::outlier_slowdown},
                                  {"wrong", wrong[k]}}));
  }
  return rows;
}

std::string ends_of(const Value& link) {
  return fmt::format("rank {} ({}) - rank {} ({})", link["rank_a"].integer(), link["host_a"].text(),
                     link["rank_b"].integer(), link["host_b"].text());
}

// All links if they are few, and otherwise the worst outliers.
std::string describe_links(const std::vector<Value>& links, std::vector<Value> outliers) {
  constexpr std::size_t most_shown = 28;
  std::string verdict = fmt::format("Outliers, at least {} times as slow as is usual: {}.\n",
                                    bench::outlier_slowdown, outliers.size());
  if (links.size() < 3) verdict = "Too few links to tell an outlier.\n";
  std::sort(outliers.begin(), outliers.end(), [](const Value& a, const Value& b) {
    return a["slowdown"].number() > b["slowdown"].number();
  });
  outliers.resize(std::min(outliers.size(), most_shown));

  TextTable table{{"link", "latency", "GB/s", ""}};
  for (const Value& link : links.size() <= most_shown ? links : outliers) {
    const std::string remark =
        fmt::format("outlier: {:.1f} times as slow", link["slowdown"].number());
    table.rows.push_back({ends_of(link), time_of(link["latency_us"]),
                          fmt::format("{:.3f}", link["bandwidth_gbs"].number()),
                          link["outlier"].boolean() ? remark : ""});
  }
  return "\n" + (table.rows.empty() ? "" : table.aligned()) + verdict;
}

class Exchange : public Job {
 public:
  void declare(config::Schema& schema) override {
    schema.table("exchange", "What is timed");
    sizes_.declare(schema, "Bytes that a rank sends in all, split over its destinations");
    schema
        .add("destinations", destinations_, config::count(1),
             "Partners, which are rank XOR 1, 2, 4, ...; by default as many as the rank count "
             "allows")
        .example("1");
    schema.add("pattern", pattern_, pattern_kind(),
               "hypercube: all ranks at once; all-pairs: every link in turn, to find the slow one");
  }

  void check(const config::Schema& schema, const RunOptions& run) override {
    if (sizes_.sizes().empty())
      schema.refuse("exchange.sizes", "no size is given", "try \"8:16MiB\"");
    if (run.ranks < 2)
      schema.refuse("run.ranks", "an exchange needs two ranks", "use --ranks 2 or more");
    if (pattern_ == Pattern::all_pairs) {
      if (!destinations_) return;
      schema.refuse("exchange.destinations",
                    "all-pairs has no destinations: it takes one link at a time",
                    "leave destinations out, or use --pattern hypercube");
    }
    const int most = most_destinations(run.ranks);
    if (most == 0) {
      schema.refuse("run.ranks",
                    fmt::format("the hypercube pairs ranks up, and {} is odd", run.ranks),
                    "use an even rank count, or --pattern all-pairs");
    }
    if (destinations_ > most) {
      schema.refuse(
          "exchange.destinations",
          fmt::format(
              "{0} destinations need a rank count that is a multiple of 2^{0}, and {1} is not",
              *destinations_, run.ranks),
          fmt::format("use at most {}, or another rank count", most));
    }
  }

  std::string plan(Comm& comm, const RunOptions& run) const override {
    check_memory(comm, run);
    return fmt::format("{}: {}\n", title(run.ranks), sizes_.describe());
  }

  Outcome run(Comm& comm, Context& context) const override {
    check_memory(comm, context.options());
    const Series series = measure_sizes(comm, context, sizes_.sizes(),
                                        {"pattern", "ranks", "destinations", "bytes", "median_us",
                                         "p5_us", "p95_us", "bandwidth_gbs", "wrong"},
                                        [&](std::int64_t bytes) {
                                          return pattern_ == Pattern::hypercube
                                                     ? time_hypercube(comm, bytes)
                                                     : time_links(comm, bytes);
                                        });
    std::string text = title(comm.size()) + "\n" + table_of(series);
    std::string wrong_rows;
    for (const Value& size : series.sizes) {
      const Value& row = size["rows"].items().front();
      if (row["wrong"].integer() == 0) continue;
      wrong_rows += fmt::format("\n  at {}: {} bytes", format_size(row["bytes"].integer()),
                                row["wrong"].integer());
    }
    if (pattern_ == Pattern::hypercube || series.interrupted)
      return series.outcome(text, wrong_rows);

    std::vector<Value> outliers;
    agree(comm, [&] {
      if (comm.rank() != 0) return;
      const std::vector<Value> links = link_rows(comm, series);
      write_csv(context.path("links.csv"), links.front().keys(), links);
      for (const Value& link : links) {
        if (link["outlier"].boolean()) outliers.push_back(link);
        if (link["wrong"].integer() > 0) wrong_rows += "\n  on " + ends_of(link);
      }
      text += describe_links(links, outliers);
    });
    Outcome outcome = series.outcome(text, wrong_rows);
    outcome.result.set("outliers", outliers);
    return outcome;
  }

 private:
  int destinations(int ranks) const {
    return pattern_ == Pattern::all_pairs ? 1 : destinations_.value_or(most_destinations(ranks));
  }

  std::string title(int ranks) const {
    if (pattern_ == Pattern::all_pairs) {
      return fmt::format("exchange on each link of {} ranks in turn", ranks);
    }
    return fmt::format("hypercube exchange on {} ranks, {} destination{} each", ranks,
                       destinations(ranks), destinations(ranks) > 1 ? "s" : "");
  }

  void check_memory(Comm& comm, const RunOptions& run) const {
    const std::int64_t largest = sizes_.sizes().back();
    require_room(comm, run, largest, 2.0 * static_cast<double>(largest));
  }

  Value record_of(int ranks, std::int64_t bytes, const bench::Measurement& measured) const {
    const double rate = static_cast<double>(bytes) / measured.timing.median;
    const Value row = Value::object({{"pattern", pattern_kind().spell(pattern_)},
                                     {"ranks", ranks},
                                     {"destinations", destinations(ranks)},
                                     {"bytes", bytes},
                                     {"bandwidth_gbs", gigabytes_per_second(rate)}});
    return Value::object({{"rows", std::vector{with_measurement(row, measured)}}});
  }

  Value time_hypercube(Comm& comm, std::int64_t bytes) const {
    return record_of(
        comm.size(), bytes,
        bench::time_hypercube(comm, bytes, destinations(comm.size()), sizes_.seconds_each()));
  }

  // The row gives the spread over the links.
  Value time_links(Comm& comm, std::int64_t bytes) const {
    std::vector<double> seconds;
    Value faults = Value::list();
    std::int64_t wrong = 0;
    for (const bench::Measurement& link :
         bench::time_all_pairs(comm, bytes, sizes_.seconds_each())) {
      if (link.wrong > 0)
        faults.push(Value::object({{"link", seconds.size()}, {"wrong", link.wrong}}));
      wrong += link.wrong;
      seconds.push_back(link.timing.median);
    }
    Value size = record_of(comm.size(), bytes, {bench::summarize(seconds), wrong});
    size.set("faults", faults);
    const std::vector<std::int64_t> all = sizes_.sizes();
    if (bytes == all.front() || bytes == all.back()) size.set("link_seconds", seconds);
    return size;
  }

  SizeOptions sizes_;
  std::optional<int> destinations_;
  Pattern pattern_ = Pattern::hypercube;
};

}  // namespace

JobType exchange_job() {
  return {.name = "exchange",
          .summary = "Time and check pairwise exchange",
          .examples = {{"dist exchange --ranks 8 --destinations 2",
                        "trade with rank XOR 1 and rank XOR 2, at sizes from 8 B to 16 MiB"},
                       {"dist exchange --pattern all-pairs --sizes 8,4MiB",
                        "find the slow link, by its latency and its bandwidth"}},
          .make = [] { return std::make_unique<Exchange>(); },
          .is_benchmark = true};
}

}  // namespace dist::jobs
