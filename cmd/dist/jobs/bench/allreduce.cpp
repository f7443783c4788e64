#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/strings.hpp"
#include "base/text_table.hpp"
#include "base/units.hpp"
#include "bench/collectives.hpp"
#include "bench/rules.hpp"
#include "jobs/bench/benchmark.hpp"
#include "jobs/bench/write_rules.hpp"
#include "jobs/registry.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::jobs {
namespace {

using bench::Collective;
using record::Value;

config::Kind<Collective> collective_kind() {
  return config::choice<Collective>({{"allreduce", Collective::allreduce},
                                     {"reduce", Collective::reduce},
                                     {"broadcast", Collective::broadcast},
                                     {"allgather", Collective::allgather},
                                     {"scan", Collective::scan},
                                     {"exscan", Collective::exscan}});
}

config::Kind<ItemType> type_kind() {
  return config::choice<ItemType>({{"f32", ItemType::f32},
                                   {"f64", ItemType::f64},
                                   {"i32", ItemType::i32},
                                   {"i64", ItemType::i64}});
}

config::Kind<Operator> op_kind() {
  return config::choice<Operator>({{"sum", Operator::sum},
                                   {"min", Operator::min},
                                   {"max", Operator::max},
                                   {"prod", Operator::prod},
                                   {"affine", Operator::affine}});
}

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

config::Kind<std::string> algorithm_kind() {
  std::vector<std::string> names{"all"};
  for (const std::string& collective : collective_kind().info.keywords) {
    for (const std::string& name : bench::algorithm_names(*collective_kind().parse(collective))) {
      if (!contains(names, name)) names.push_back(name);
    }
  }
  return config::keyword(names);
}

// At one size: `auto`, and our fastest right algorithm, beside the library.
Value best_at(const Value& size, bool on_one_node) {
  const auto standing = [&](const Value& row) {
    return std::pair{bench::repeats_another(row["algorithm"].text(), on_one_node),
                     row["median_us"].number()};
  };
  Value best;
  Value automatic;
  Value library;
  for (const Value& row : size["rows"].items()) {
    if (row["algorithm"] == bench::library_algorithm) {
      library = row;
    } else if (row["wrong"].integer() == 0) {
      if (row["algorithm"] == bench::automatic_algorithm) automatic = row;
      if (best.is_null() || standing(row) < standing(best)) best = row;
    }
  }
  const auto speedup = [&](const Value& ours) {
    const bool both = !ours.is_null() && !library.is_null();
    return both ? library["median_us"].number() / ours["median_us"].number() : Value();
  };
  const auto scatters = [](const Value& row) {
    return bench::has_wide_spread(row["p5_us"].number(), row["p95_us"].number());
  };
  return Value::object(
      {{"bytes", size["bytes"]},
       {"algorithm", best["algorithm"]},
       {"median_us", best["median_us"]},
       {"busbw_gbs", best["busbw_gbs"]},
       {"mpi_us", library["median_us"]},
       {"speedup", speedup(best)},
       {"auto_us", automatic["median_us"]},
       {"auto_speedup", speedup(automatic)},
       {"wide_spread", scatters(automatic.is_null() ? best : automatic) || scatters(library)},
       {"memcpy_us", size["memcpy_us"]}});
}

// The ratio that is shown is that of `auto`, which is what the solvers get, if it was timed.
bool has_auto(const std::vector<Value>& best) {
  return !best.empty() && !best.front()["auto_us"].is_null();
}

std::string table_of(const std::vector<Value>& best) {
  const auto time = [](const Value& us) {
    return us.is_null() ? "" : format_duration(us.number() / 1e6);
  };
  const auto figure = [](const Value& value) {
    return value.is_null() ? "" : fmt::format("{:.2f}", value.number());
  };
  TextTable table{{"size", "our best", "time", "bus GB/s", "auto", "MPI",
                   has_auto(best) ? "MPI/ours (auto)" : "MPI/ours", "spread", "memcpy"}};
  for (const Value& size : best) {
    table.rows.push_back({format_size(size["bytes"].integer()), size["algorithm"].text(),
                          time(size["median_us"]), figure(size["busbw_gbs"]), time(size["auto_us"]),
                          time(size["mpi_us"]),
                          figure(size[has_auto(best) ? "auto_speedup" : "speedup"]),
                          size["wide_spread"].boolean() ? "wide" : "", time(size["memcpy_us"])});
  }
  table.drop_empty_columns();
  const bool any_wide = std::ranges::count(table.header, "spread") > 0;
  return table.aligned() + (any_wide ? std::string(bench::wide_spread_note) + "\n" : "");
}

std::string name_wrong_rows(const Series& series) {
  std::string text;
  for (const Value& size : series.sizes) {
    for (const Value& row : size["rows"].items()) {
      if (row["wrong"].integer() == 0) continue;
      text += fmt::format("\n  {} at {}: {} items", row["algorithm"].text(),
                          format_size(row["bytes"].integer()), row["wrong"].integer());
    }
  }
  return text;
}

class AllreduceBench : public Job {
 public:
  void declare(config::Schema& schema) override {
    schema.table("bench", "What is timed");
    schema.add("collective", subject_.collective, collective_kind(), "The operation");
    schema.add(
        "algorithms", asked_, algorithm_kind(),
        "Those to time; auto is the one that the solvers get, and mpi the library's own call");
    sizes_.declare(schema, "Bytes that each rank contributes");
    schema.add("type", subject_.type, type_kind(), "The type of an item");
    schema.add(
        "op", subject_.op, op_kind(),
        "The operator; affine composes maps x -> a*x + b on pairs of u64, and does not commute");
    schema
        .add("write_rules", rules_path_, config::path(),
             "Also time Open MPI's own allreduce algorithms, and write the winners to this rules "
             "file")
        .example("\"allreduce.rules\"");
  }

  void check(const config::Schema& schema, const RunOptions& run) override {
    const bool has_library = run.transport == TransportKind::mpi;
    const std::vector<std::string> known = bench::algorithm_names(subject_.collective);
    const auto refuse = [&](const std::string& cause, const std::string& remedy) {
      schema.refuse("bench.algorithms", cause, remedy);
    };
    if (asked_.empty()) refuse("no algorithm is named", "name some, or say \"all\"");
    if (sizes_.sizes().empty()) schema.refuse("bench.sizes", "no size is given", "try \"8:16MiB\"");

    algorithms_.clear();
    for (const std::string& name : asked_) {
      if (name != "all" && !contains(known, name)) {
        refuse(fmt::format("{} has no algorithm \"{}\"", collective_name(), name),
               "choose from " + joined(known, ", "));
      }
    }
    for (const std::string& name : known) {
      const bool is_library = name == bench::library_algorithm;
      const bool named = contains(asked_, name);
      if (!bench::serves(subject_, name)) {
        if (named)
          refuse(name + " needs an operator that commutes, and affine does not", "leave it out");
      } else if (is_library && !has_library) {
        if (named)
          refuse("mpi is the MPI library's own call", "leave it out, or use --transport mpi");
      } else if (named || contains(asked_, "all") || (is_library && writes_rules())) {
        algorithms_.push_back(name);
      }
    }

    if (rules_path_.empty()) return;
    if (subject_.collective != Collective::allreduce || !has_library || run.ranks < 2) {
      schema.refuse("bench.write_rules", "rules are for the MPI library's allreduce",
                    "use --collective allreduce, --transport mpi and two ranks or more");
    }
    if (writes_rules()) read_rule_book(rules_path_);
  }

  std::string plan(Comm& comm, const RunOptions& run) const override {
    check_memory(comm, run);
    return fmt::format("{}: {}\nalgorithms: {}\n", title(run.ranks), sizes_.describe(item_size()),
                       joined(algorithms_, ", "));
  }

  Outcome run(Comm& comm, Context& context) const override {
    check_memory(comm, context.options());
    const std::span<const TunedAllreduce> tuned = bench::tuned_allreduces;
    if (writes_rules()) agree(comm, require_tunable_allreduce);
    bench::CollectiveBench bench(comm, subject_, algorithms_,
                                 writes_rules() ? tuned : tuned.first(0));
    const Series series = measure_sizes(
        comm, context, sizes_.sizes(item_size()),
        {"collective", "algorithm", "type", "op", "ranks", "bytes", "median_us", "p5_us", "p95_us",
         "algbw_gbs", "busbw_gbs", "wrong"},
        [&](std::int64_t bytes) {
          return record_of(bench.compare(bytes, sizes_.seconds_each()), bytes, comm.size());
        });

    std::vector<Value> best(series.sizes.size());
    std::transform(series.sizes.begin(), series.sizes.end(), best.begin(),
                   [&](const Value& size) { return best_at(size, comm.node_count() == 1); });
    Outcome outcome =
        series.outcome(title(comm.size()) + "\n" + table_of(best), name_wrong_rows(series));
    outcome.result.set("best", best);
    if (outcome.status != ExitStatus::done) return outcome;

    if (comm.size() > 1) outcome.text += verdict(best);
    if (writes_rules()) {
      write_rules(comm, context, series, {rules_path_, child_flags()}, outcome);
    } else if (!rules_path_.empty()) {
      outcome.text +=
          fmt::format("--write-rules does not apply: it is for Open MPI, and this is {}.\n",
                      mpi_library_version());
    }
    return outcome;
  }

 private:
  bool writes_rules() const { return !rules_path_.empty() && library_is_open_mpi(); }
  std::string collective_name() const { return collective_kind().spell(subject_.collective); }
  std::int64_t item_size() const {
    return static_cast<std::int64_t>(bench::Workload(subject_.type, subject_.op).item_size());
  }

  std::string title(int ranks) const {
    const std::string type = type_kind().spell(subject_.type);
    const bool folds = subject_.collective != Collective::broadcast &&
                       subject_.collective != Collective::allgather;
    const std::string items = subject_.op == Operator::affine ? "affine maps"
                              : folds ? type + " " + op_kind().spell(subject_.op)
                                      : type;
    return fmt::format("{} of {} on {} rank{}", collective_name(), items, ranks,
                       ranks > 1 ? "s" : "");
  }

  void check_memory(Comm& comm, const RunOptions& run) const {
    const std::int64_t largest = sizes_.sizes(item_size()).back();
    require_room(comm, run, largest, bench::memory_needed(subject_, largest, run.ranks));
  }

  Value record_of(const bench::Comparison& found, std::int64_t bytes, int ranks) const {
    Value rows = Value::list();
    for (std::size_t k = 0; k < algorithms_.size(); ++k) {
      const bench::Bandwidth bandwidth =
          bench::bandwidth_of(subject_.collective, bytes, ranks, found.algorithms[k].timing.median);
      rows.push(
          with_measurement(Value::object({{"collective", collective_name()},
                                          {"algorithm", algorithms_[k]},
                                          {"type", type_kind().spell(subject_.type)},
                                          {"op", op_kind().spell(subject_.op)},
                                          {"ranks", ranks},
                                          {"bytes", bytes},
                                          {"algbw_gbs", gigabytes_per_second(bandwidth.algorithm)},
                                          {"busbw_gbs", gigabytes_per_second(bandwidth.bus)}}),
                           found.algorithms[k]));
    }
    Value size = Value::object(
        {{"bytes", bytes}, {"rows", rows}, {"memcpy_us", microseconds(found.copy.median)}});
    // The library's own choice is the last of the algorithms.
    if (writes_rules()) note_winner(size, bench::pick_winner(found.algorithms.back(), found.tuned));
    return size;
  }

  std::string verdict(const std::vector<Value>& best) const {
    if (best.front()["speedup"].is_null()) return {};
    double log_sum = 0;
    for (const Value& size : best)
      log_sum += std::log(size[has_auto(best) ? "auto_speedup" : "speedup"].number());
    const double mean = std::exp(log_sum / static_cast<double>(best.size()));
    std::string text = fmt::format("MPI takes {:.2f} times as long as {} (geometric mean).\n", mean,
                                   has_auto(best) ? "auto" : "our best");
    if (subject_.collective == Collective::allreduce && rules_path_.empty() &&
        library_is_open_mpi()) {
      text += "To tune MPI_Allreduce for your own programs, add --write-rules FILE.\n";
    }
    return text;
  }

  std::vector<std::string> child_flags() const {
    return {"--type",
            type_kind().spell(subject_.type),
            "--op",
            op_kind().spell(subject_.op),
            "--time-per-size",
            spell_duration(sizes_.seconds_each() / 5)};
  }

  bench::Subject subject_;
  std::vector<std::string> asked_{"all"};
  SizeOptions sizes_;
  std::string rules_path_;
  std::vector<std::string> algorithms_;
};

}  // namespace

JobType allreduce_bench_job() {
  return {.name = "allreduce-bench",
          .summary = "Time and check collective algorithms",
          .examples = {{"dist allreduce-bench --ranks 2,4,8",
                        "time every allreduce beside the MPI library's, at three rank counts"},
                       {"dist allreduce-bench --collective scan --op affine --sizes 1KiB,1MiB",
                        "check that the prefix sums keep the order of the ranks"},
                       {"dist allreduce-bench --write-rules allreduce.rules",
                        "find Open MPI's best settings for your own programs"}},
          .make = [] { return std::make_unique<AllreduceBench>(); },
          .is_benchmark = true};
}

}  // namespace dist::jobs
