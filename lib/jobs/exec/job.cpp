#include <fmt/core.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <ranges>

#include "core/strings.hpp"
#include "core/units.hpp"
#include "jobs/exec/metrics.hpp"
#include "jobs/exec/options.hpp"
#include "jobs/exec/own_files.hpp"
#include "jobs/registry.hpp"
#include "launch/program.hpp"
#include "record/folder.hpp"

namespace dist::jobs {
namespace {

using Cause = launch::ProgramEnd::Cause;
using record::Value;

constexpr std::size_t shown_error_lines = 10;
constexpr std::array script_suffixes{".py", ".sh", ".R", ".jl", ".pl"};
constexpr std::string_view profile_file = "collectives.json";

// One of the program's streams: kept in a file, and searched for the metrics.
class CapturedStream {
 public:
  CapturedStream(const Context& context, const std::string& name, const config::Entries& metrics)
      : file_(set_aside_earlier(context, name)), scanner_(metrics) {}

  void take(std::string_view text) {
    file_.write(text);
    scanner_.feed(text);
  }
  config::Entries finish() {
    file_.close();
    return scanner_.finish();
  }

 private:
  // What an earlier attempt printed becomes stdout.1.txt, and so on.
  static std::string set_aside_earlier(const Context& context, const std::string& name) {
    std::string path = context.path(name + ".txt");
    for (int number = 1; is_file(path); ++number) {
      const std::string aside = context.path(fmt::format("{}.{}.txt", name, number));
      if (!is_file(aside)) std::filesystem::rename(path, aside);
    }
    return path;
  }

  OutputFile file_;
  MetricScanner scanner_;
};

std::string last_lines(const std::string& errors) {
  if (trimmed(errors).empty()) return "";
  const std::vector<std::string> lines = split(trimmed(errors), '\n');
  std::string text = "\n  the end of stderr.txt:";
  for (std::size_t i = lines.size() - std::min(lines.size(), shown_error_lines); i < lines.size();
       ++i) {
    std::string line =
        lines[i].substr(lines[i].size() - std::min<std::size_t>(lines[i].size(), 300));
    std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' && c != '\t'; }, ' ');
    text += "\n  | " + line;
  }
  return text;
}

class Exec : public Job {
 public:
  void declare(config::Schema& schema) override { options_.declare(schema); }
  void check(const config::Schema& schema, const RunOptions& run) override {
    options_.check(schema, run);
  }
  std::vector<std::pair<std::string, std::string>> further_inputs() const override {
    std::vector<std::pair<std::string, std::string>> files{
        {"exec.command", options_.program_path()}};
    // An interpreter's script is the real program. Other files may be outputs, and so may change.
    for (const std::string& word : options_.words | std::views::drop(1)) {
      const auto ends_it = [&](const char* suffix) { return word.ends_with(suffix); };
      if (word.starts_with('/') && std::ranges::any_of(script_suffixes, ends_it) && is_file(word))
        files.emplace_back("exec.command", word);
    }
    return files;
  }

  std::string plan(Comm& /*comm*/, const RunOptions& /*run*/) const override {
    return fmt::format("{}\nprogram: {}{}\n", command_line(), options_.program_path(),
                       options_.preload ? ", on our collectives" : "");
  }

  Outcome run(Comm& /*comm*/, Context& context) const override {
    for (const std::string& name : options_.unused_parameters)
      context.warn(
          fmt::format("the command has no {{{0}}}, so parameters.{0} has no effect", name));
    CapturedStream output(context, "stdout", options_.metrics);
    CapturedStream errors(context, "stderr", options_.metrics);
    launch::Program program = program_for(context);
    program.on_output = [&](std::string_view text) { output.take(text); };
    program.on_errors = [&](std::string_view text) { errors.take(text); };
    program.on_tick = [&, text = "running " + name()] { context.progress(text); };

    const OwnFiles own_files(context);
    context.begin(Phase::work);
    const launch::ProgramEnd end = launch::run_program(program);
    context.begin(Phase::write);
    own_files.restore();

    config::Entries found = output.finish();
    found.merge(errors.finish());
    Outcome outcome{.text = fmt::format("ran      {}\n", command_line()),
                    .peak_memory = end.peak_memory};
    outcome.result.set("exit_status", end.cause == Cause::exited ? end.exit_code : Value());
    const std::string missing = add_metrics(found, outcome);
    if (options_.preload) add_profile(context, end, outcome);
    if (end.cause == Cause::stopped)
      return {ExitStatus::interrupted, outcome.result, "", last_lines(end.errors), end.peak_memory};

    const std::string failure = failure_of(end);
    if (failure.empty() && missing.empty()) return outcome;
    return {ExitStatus::failed, outcome.result, "",
            (failure.empty() ? missing : failure + hint_on_paths(context)) +
                last_lines(end.errors) + "\n  run folder: " + context.options().out,
            end.peak_memory};
  }

 private:
  std::string name() const { return std::filesystem::path(options_.words.front()).filename(); }

  std::string command_line() const {
    std::vector<std::string> words = options_.words;
    for (std::string& word : words) word = launch::shell_quoted(word);
    return joined(words, " ");
  }

  launch::Program program_for(const Context& context) const {
    launch::Program program{options_.words, context.options().out, {}, context.options().ranks};
    program.words.front() = options_.program_path();
    if (options_.timeout > 0.0) program.time_limit = options_.timeout;
    if (!options_.preload) return program;
    const auto others = launch::environment_variable("LD_PRELOAD");
    program.variables = {
        {"LD_PRELOAD", (others ? *others + ":" : "") + ExecOptions::preload_library()},
        {"DIST_PRELOAD_FOLDER", context.options().out},
        {"DIST_PRELOAD_PROFILE", context.path(profile_file)}};
    std::filesystem::remove(context.path(profile_file));
    return program;
  }

  // Says what is wrong with the first metric that has no figure.
  std::string add_metrics(const config::Entries& found, Outcome& outcome) const {
    Value figures = Value::object();
    std::string fault;
    for (const auto& [metric, pattern] : options_.metrics) {
      const bool appears = found.contains(metric);
      if (const auto figure = appears ? parse_figure(found.at(metric)) : std::nullopt) {
        figures.set(metric, *figure);
        outcome.text += fmt::format("{:8} {}\n", metric, *figure);
      } else if (fault.empty()) {
        fault = fmt::format(
            "the metric {} {}\n  fix: compare its pattern, {}, with stdout.txt", metric,
            appears ? fmt::format("is \"{:.40}\", which is not a finite number", found.at(metric))
                    : "never appears in the output",
            pattern);
      }
    }
    outcome.result.set("metrics", figures);
    return fault;
  }

  static void add_profile(Context& context, const launch::ProgramEnd& end, Outcome& outcome) {
    const Value profile = record::read_stored_json(context.path(profile_file));
    if (profile.is_null()) {
      if (end.cause != Cause::exited || end.exit_code != 0) return;
      return context.warn(
          "the preload saw no MPI_Finalize, and may not have been used: it needs every rank to "
          "call " +
          mpi_library_version() + " through its shared library");
    }
    double seconds = 0;
    for (const Value& row : profile["collectives"].items()) seconds += row["seconds"].number();
    const double share = seconds / std::max(profile["seconds"].number(), seconds + 1e-9);
    outcome.result.set("collective_seconds", seconds).set("collective_share", share);
    outcome.text += fmt::format("in collectives: {} a rank, or {:.0f}% of its time\n",
                                format_duration(seconds), 100 * share);
  }

  std::string failure_of(const launch::ProgramEnd& end) const {
    if (end.cause == Cause::timed_out) {
      return fmt::format("{} timed out after {}\n  fix: raise exec.timeout", name(),
                         spell_duration(*options_.timeout));
    }
    if (end.signal != 0)
      return fmt::format("{} was killed by signal {} ({})", name(), end.signal,
                         strsignal(end.signal));
    return end.exit_code == 0 ? "" : fmt::format("{} exited with status {}", name(), end.exit_code);
  }

  std::string hint_on_paths(const Context& context) const {
    for (const std::string& word : options_.words) {
      if (word.starts_with('/') || !is_file(options_.here + "/" + word) ||
          is_file(context.path(word)))
        continue;
      return fmt::format("\n  fix: it starts in its run folder, so write {{here}}/{0} for {0}",
                         word);
    }
    return "";
  }

  ExecOptions options_;
};

}  // namespace

JobType exec_job() {
  return {.name = "exec",
          .summary = "Run, time and sweep a program of your own",
          .examples = {{"dist exec stencil.toml --ranks 1,2,4 --repeats 3", "a scaling study"},
                       {"dist exec stencil.toml --parameters size=1000,2000", "sweep a parameter"},
                       {"dist exec stencil.toml --ranks 4 --preload false,true",
                        "see what our collectives gain"}},
          .make = [] { return std::make_unique<Exec>(); },
          .starts_own_ranks = true};
}

}  // namespace dist::jobs
