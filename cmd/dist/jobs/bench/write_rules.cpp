#include "jobs/bench/write_rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/files.hpp"
#include "base/strings.hpp"
#include "base/text_table.hpp"
#include "base/units.hpp"
#include "bench/cores.hpp"
#include "parallel/collective/agree.hpp"
#include "runner/launch/process.hpp"

namespace dist::jobs {
namespace {

using record::Value;

constexpr std::string_view rules_switch = "OMPI_MCA_coll_tuned_use_dynamic_rules";
constexpr std::string_view rules_variable = "OMPI_MCA_coll_tuned_dynamic_rules_filename";

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::any_of(starts.begin(), starts.end(), [&](auto s) { return text.starts_with(s); });
}

// Drops the variables that mark a process as a rank of this run, and keeps the library's tuning.
launch::Environment fresh_environment() {
  launch::Environment environment = launch::current_environment();
  std::erase_if(environment, [](const auto& entry) {
    return starts_with_any(entry.first,
                           {"OMPI_", "ORTE_", "PRTE_", "PMI_", "PMIX_", "SLURM_STEP"}) &&
           !starts_with_any(entry.first, {"OMPI_MCA_btl", "OMPI_MCA_pml", "OMPI_MCA_coll",
                                          "OMPI_MCA_op", "OMPI_MCA_mpi_yield", "PMIX_MCA_"});
  });
  return environment;
}

struct Gain {
  std::vector<double> without_us;
  std::vector<double> with_us;
};

// Open MPI reads rules only as it starts, so this takes new runs. They go in turns, and each
// size keeps its best time, because whole runs differ by where their ranks happen to land.
Gain measure_again(const Context& context, const std::vector<std::string>& sizes,
                   const RulesRequest& request) {
  const std::string folder = context.path("rules-check");
  Gain gain{std::vector(sizes.size(), HUGE_VAL), std::vector(sizes.size(), HUGE_VAL)};
  for (const bool with_rules : {false, true, true, false, false, true}) {
    launch::Process child{{launch::own_program(), "allreduce-bench", "--algorithms", "mpi",
                           "--json", "--quiet", "--ranks", std::to_string(context.options().ranks),
                           "--sizes", joined(sizes, ","), "--out", folder},
                          fresh_environment()};
    child.words.insert(child.words.end(), request.flags.begin(), request.flags.end());
    child.environment[std::string(rules_switch)] = with_rules ? "1" : "0";
    if (with_rules) child.environment[std::string(rules_variable)] = request.path;

    std::filesystem::remove_all(folder);
    const launch::Ended ended = launch::run(child);
    if (ended.exit_code != 0) {
      throw RunError(request.path, "written, but measuring with it failed:\n" + ended.errors);
    }
    const Value best = record::parse_json(ended.output, folder)["result"]["best"];
    std::vector<double>& times = with_rules ? gain.with_us : gain.without_us;
    for (std::size_t k = 0; k < times.size(); ++k) {
      times[k] = std::min(times[k], best.items().at(k)["mpi_us"].number());
    }
  }
  std::filesystem::remove_all(folder);
  return gain;
}

void report_gain(const std::vector<bench::Rule>& winners, const Gain& gain, Value& result,
                 std::string& text) {
  TextTable table{{"size", "Open MPI algorithm", "without", "with the rules", "gain"}};
  double log_sum = 0;
  for (std::size_t k = 0; k < winners.size(); ++k) {
    const double factor = gain.without_us[k] / gain.with_us[k];
    log_sum += std::log(factor);
    table.rows.push_back({format_size(winners[k].from_bytes),
                          std::string(bench::name_of(winners[k].algorithm)),
                          format_duration(gain.without_us[k] / 1e6),
                          format_duration(gain.with_us[k] / 1e6), fmt::format("{:.2f}", factor)});
  }
  const double mean = std::exp(log_sum / static_cast<double>(winners.size()));
  result.set("gain", mean).set("without_us", gain.without_us).set("with_us", gain.with_us);
  text +=
      table.aligned() + fmt::format(
                            "Measured again with the file, MPI_Allreduce is {:.2f} times as fast "
                            "(geometric mean).\n",
                            mean);
}

}  // namespace

bench::RuleBook read_rule_book(const std::string& path) {
  if (!is_folder(std::filesystem::path(path).parent_path())) {
    throw InputError(path, "its folder does not exist", "make the folder, or name another file");
  }
  if (!std::filesystem::exists(path)) return {};
  if (const auto book = bench::parse_rules(read_file(path))) return *book;
  throw InputError(path, "exists, and is not a rules file as dist writes them",
                   "name another file");
}

void note_winner(Value& size, TunedAllreduce winner) {
  size.set("winner", winner.number).set("winner_segment", winner.segment_bytes);
}

void write_rules(Comm& comm, Context& context, const Series& series, const RulesRequest& request,
                 Outcome& outcome) {
  std::vector<bench::Rule> winners;
  std::vector<std::string> sizes;
  for (const Value& size : series.sizes) {
    winners.push_back({size["bytes"].integer(),
                       {static_cast<int>(size["winner"].integer()),
                        static_cast<int>(size["winner_segment"].integer())}});
    // The checkpoint of an earlier version may name a ring.
    if (!bench::keeps_order(winners.back().algorithm)) winners.back().algorithm = {};
    sizes.push_back(std::to_string(winners.back().from_bytes));
  }
  // Only the `tuned` component reads rules, and across nodes Open MPI 5 ranks `han` above it.
  const bool across_nodes = comm.node_count() > 1;
  const std::string turn_on =
      fmt::format("export {}=1 {}={}{}", rules_switch, rules_variable,
                  launch::shell_quoted(request.path), across_nodes ? " OMPI_MCA_coll=^han" : "");
  const cpu_set_t processors = bench::node_processors(comm);

  agree(comm, [&] {
    if (comm.rank() != 0) return;
    bench::RuleBook book = read_rule_book(request.path);
    book[comm.size()] = bench::rules_from(winners);
    write_atomically(request.path, bench::spell_rules(book));

    Value result = Value::object({{"path", request.path}, {"turn_on", turn_on}});
    outcome.text += '\n';
    if (!across_nodes) {
      context.progress("timing MPI_Allreduce with and without the rules");
      // The new ranks inherit this rank's binding.
      sched_setaffinity(0, sizeof processors, &processors);
      report_gain(winners, measure_again(context, sizes, request), result, outcome.text);
    } else {
      outcome.text +=
          "Open MPI reads rules only as it starts. To measure their gain across nodes, run this "
          "job\n"
          "again with --algorithms mpi and the line below.\n";
    }
    outcome.result.set("rules", result);
    outcome.text += fmt::format("To use the rules for {} ranks:\n  {}\n", comm.size(), turn_on);
    for (const auto& [ranks, rules] : book) {
      if (std::ranges::all_of(rules, bench::keeps_order, &bench::Rule::algorithm)) continue;
      outcome.text += fmt::format(
          "The file's earlier rules for {0} ranks have a ring, which is wrong for operators that "
          "do "
          "not commute.\nTo replace them, run this again with --ranks {0}.\n",
          ranks);
    }
  });
}

}  // namespace dist::jobs
