#include "jobs/bench/benchmark.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"
#include "bench/cores.hpp"
#include "formats/text/cells.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::jobs {
namespace {

using record::Value;

// Larger than any memory, yet small enough that doubling it cannot overflow.
constexpr std::int64_t largest_size = std::int64_t{1} << 60;

double to_five_digits(double figure) { return *parse_real(fmt::format("{:.5g}", figure)); }

std::vector<Value> finished_earlier(Comm& comm, const Context& context) {
  if (!context.checkpoint()) return {};
  const Value& saved = context.checkpoint()->scalars();
  if (const std::int64_t ranks = saved["ranks"].integer(); ranks != comm.size()) {
    throw AgreedError(
        InputError(context.options().out, fmt::format("its rows were measured on {} ranks", ranks),
                   fmt::format("resume with --ranks {}, or start a run in another folder", ranks)));
  }
  return saved["sizes"].items();
}

}  // namespace

config::Kind<SizeOptions::Doubling> SizeOptions::doubling() {
  const auto parse = [](std::string_view text) -> std::optional<Doubling> {
    const std::vector<std::string> ends = split(text, ':');
    const std::optional<std::int64_t> first = parse_size(ends.front());
    const std::optional<std::int64_t> last = parse_size(ends.back());
    if (ends.size() > 2 || !first || !last || *first < 0) return {};
    if (*first > *last || *last > largest_size) return {};
    return Doubling{*first, *last};
  };
  const auto spell = [](const Doubling& range) {
    const std::string first = spell_size(range.first);
    return range.first == range.last ? first : first + ":" + spell_size(range.last);
  };
  return {{"sizes such as 4096 or \"1MiB\", or rising ranges such as \"8:16MiB\"", "SIZE[:SIZE]"},
          parse,
          spell};
}

void SizeOptions::declare(config::Schema& schema, const std::string& meaning) {
  schema.add("sizes", ranges_, doubling(), meaning + "; a range goes by doubling");
  schema
      .add("time_per_size", seconds_each_, config::duration(),
           "Stop sampling a size after this long, given five samples")
      .may_change();
}

std::vector<std::int64_t> SizeOptions::sizes(std::int64_t item_size) const {
  std::vector<std::int64_t> sizes;
  for (const auto [first, last] : ranges_) {
    for (auto size = first; size < last; size = std::max<std::int64_t>(2 * size, 1)) {
      sizes.push_back(size);
    }
    sizes.push_back(last);
  }
  for (std::int64_t& size : sizes) size = (size + item_size - 1) / item_size * item_size;
  std::sort(sizes.begin(), sizes.end());
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

std::string SizeOptions::describe(std::int64_t item_size) const {
  const std::vector<std::int64_t> all = sizes(item_size);
  if (all.size() == 1) return format_size(all.front());
  return fmt::format("{} sizes from {} to {}", all.size(), format_size(all.front()),
                     format_size(all.back()));
}

void require_room(Comm& comm, const RunOptions& run, std::int64_t size, double bytes_needed) {
  agree(comm, [&] {
    require_memory(bytes_needed, "a size of " + format_size(size),
                   comm.size() == run.ranks ? comm.ranks_on_my_node() : run.ranks,
                   "lower --sizes, or put fewer ranks on a node");
  });
}

std::int64_t Series::wrong() const {
  std::int64_t total = 0;
  for (const Value& size : sizes) {
    for (const Value& row : size["rows"].items()) total += row["wrong"].integer();
  }
  return total;
}

Outcome Series::outcome(std::string text, const std::string& wrong_rows) const {
  Outcome outcome{.text = std::move(text)};
  outcome.result.set("wrong", wrong()).set("oversubscribed", oversubscribed);
  if (oversubscribed)
    outcome.text += "Ranks outnumber cores: these times mostly measure the scheduler.\n";
  if (wrong() > 0) outcome.reason = "wrong results:" + wrong_rows;
  if (wrong() == 0 && !sizes.empty()) outcome.text += "Every result was checked, and was right.\n";
  outcome.status = interrupted   ? ExitStatus::interrupted
                   : wrong() > 0 ? ExitStatus::failed
                                 : ExitStatus::done;
  return outcome;
}

Series measure_sizes(Comm& comm, Context& context, const std::vector<std::int64_t>& sizes,
                     const std::vector<std::string>& columns,
                     const std::function<Value(std::int64_t bytes)>& measure) {
  Series series{finished_earlier(comm, context)};
  series.oversubscribed = bench::ranks_outnumber_cores(comm);
  if (series.oversubscribed) context.warn("ranks outnumber cores, so they will take turns");
  const bench::Pinning pinning(comm);
  context.begin(Phase::work);

  while (true) {
    context.save_checkpoint({Value::object({{"ranks", comm.size()}, {"sizes", series.sizes}})});
    on_first_rank(comm, [&] {
      std::vector<Value> rows;
      for (const Value& size : series.sizes) {
        rows.insert(rows.end(), size["rows"].items().begin(), size["rows"].items().end());
      }
      write_csv(context.path("results.csv"), columns, rows);
    });

    const std::size_t done = series.sizes.size();
    if (done >= sizes.size()) return series;
    series.interrupted = allreduce(comm, context.poll(), Max{}) == Demand::checkpoint_and_stop;
    if (series.interrupted) return series;

    context.progress(
        fmt::format("timing {} (size {} of {})", format_size(sizes[done]), done + 1, sizes.size()),
        static_cast<double>(done) / static_cast<double>(sizes.size()));
    series.sizes.push_back(measure(sizes[done]));
    for (const Value& row : series.sizes.back()["rows"].items()) context.event("timing", row);
  }
}

double microseconds(double seconds) { return to_five_digits(seconds * 1e6); }

double gigabytes_per_second(double bytes_per_second) {
  return to_five_digits(bytes_per_second / 1e9);
}

Value with_measurement(Value row, const bench::Measurement& measurement) {
  row.set("median_us", microseconds(measurement.timing.median))
      .set("p5_us", microseconds(measurement.timing.p5))
      .set("p95_us", microseconds(measurement.timing.p95))
      .set("wrong", measurement.wrong);
  return row;
}

void write_csv(const std::string& path, const std::vector<std::string>& columns,
               const std::vector<Value>& rows) {
  std::string text = joined(columns, ",") + '\n';
  for (const Value& row : rows) {
    for (const std::string& column : columns) {
      formats::append_text_cell(text, record::to_plain_text(row[column]));
      text += &column == &columns.back() ? '\n' : ',';
    }
  }
  write_atomically(path, text);
}

}  // namespace dist::jobs
