#include <fmt/core.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <ranges>
#include <set>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "jobs/exec/metric_files.hpp"
#include "jobs/exec/metrics.hpp"
#include "jobs/exec/named_files.hpp"
#include "jobs/exec/options.hpp"
#include "jobs/exec/own_files.hpp"
#include "jobs/registry.hpp"
#include "runner/launch/program.hpp"
#include "runner/record/folder.hpp"

namespace dist::jobs {
namespace {

using Cause = launch::ProgramEnd::Cause;
using record::Value;

constexpr std::size_t shown_error_lines = 10;
// For outputs among the named files, so that they are known even if dist is killed.
constexpr double look_every_seconds = 0.25;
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
    if (is_file(path)) set_aside(path);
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

// With a space and no such file, it is rather a line for a shell.
bool names_script(const std::string& word) {
  const auto ends_it = [&](const char* suffix) { return word.ends_with(suffix); };
  return word.starts_with('/') && std::ranges::any_of(script_suffixes, ends_it) &&
         (is_file(word) || word.find(' ') == word.npos);
}

class Exec : public Job {
 public:
  void declare(config::Schema& schema) override { options_.declare(schema); }
  void check(const config::Schema& schema, const RunOptions& run) override {
    options_.check(schema, run);
  }
  std::vector<run::JobFile> further_inputs() const override {
    using Role = run::JobFile::Role;
    std::vector<run::JobFile> files{
        {.key = "exec.command",
         .path = options_.program_path(),
         .role = options_.words.front().starts_with('/') ? Role::input : Role::installed}};
    for (const StagedFile& file : options_.staged)
      files.push_back(
          {file.key, file.source, file.name, file.is_folder ? Role::folder : Role::input});
    std::set<std::string> listed;
    for (const run::JobFile& file : files) listed.insert(file.path);
    // An interpreter's script is the real program, unless the run itself makes it.
    for (const std::string& word : options_.words | std::views::drop(1)) {
      if (names_script(word) && options_.staged_at(word) == nullptr && listed.insert(word).second)
        files.push_back({"exec.command", word, "", Role::input_or_output});
    }
    for (const auto& [key, text] : options_.marked_texts) {
      for (run::JobFile& file : files_named_in(text, options_.here, key)) {
        if (listed.insert(file.path).second) files.push_back(std::move(file));
      }
    }
    return files;
  }

  std::string plan(Comm& /*comm*/, const RunOptions& /*run*/) const override {
    std::string text = fmt::format("{}\nprogram: {}{}\n", command_line(), options_.program_path(),
                                   options_.preload ? ", on our collectives" : "");
    for (const StagedFile& file : options_.staged) {
      if (file.name.find('/') == file.name.npos)
        text += fmt::format("{}: {}\n", file.text ? "template" : "input", file.source);
    }
    if (!options_.input_name.empty()) text += fmt::format("stdin: {}\n", options_.input_name);
    for (const auto& [name, value] : options_.variables)
      text += fmt::format("environment: {}={}\n", name, launch::shell_quoted(value));
    return text;
  }

  Outcome run(Comm& /*comm*/, Context& context) const override {
    for (const std::string& name : options_.unused_parameters) {
      context.warn(
          fmt::format("the command has no {{{0}}}, nor has any template or variable, so "
                      "parameters.{0} has no effect",
                      name));
    }
    run::OutputWatch watch(further_inputs(), context);
    stage(options_.staged, context);
    const MetricFiles metric_files(options_, context);
    config::Entries patterns;
    for (const auto& [metric, source] : options_.figures) {
      if (source.file.empty()) patterns[metric] = source.pattern;
    }
    CapturedStream output(context, "stdout", patterns);
    CapturedStream errors(context, "stderr", patterns);
    OwnFiles own_files(context);
    launch::Program program = program_for(context);
    add_variables_and_input(program);
    program.on_output = [&](std::string_view text) { output.take(text); };
    program.on_errors = [&](std::string_view text) { errors.take(text); };
    program.on_tick = [&, text = "running " + name(), since_look = Stopwatch()]() mutable {
      context.progress(text);
      if (since_look.seconds() < look_every_seconds) return;
      since_look.restart();
      if (watch.look()) own_files.save_manifest();
    };

    context.begin(Phase::work);
    const launch::ProgramEnd end = launch::run_program(program);
    context.begin(Phase::write);
    config::Entries found = output.finish();
    found.merge(errors.finish());
    auto in_files = end.cause == Cause::stopped ? MetricFiles::Findings() : metric_files.scan();
    found.merge(in_files.matches);
    own_files.restore();
    watch.finish();
    const bool has_ended_well = end.cause == Cause::exited && end.exit_code == 0;
    const std::string edit = has_ended_well ? watch.find_edit() : "";
    if (!has_ended_well) watch.forget_absent();
    context.save_manifest();

    Outcome outcome{.text = fmt::format("ran      {}\n", command_line()),
                    .peak_memory = end.peak_memory};
    outcome.result.set("exit_status", end.cause == Cause::exited ? end.exit_code : Value());
    std::string missing = add_metrics(found, in_files.faults, outcome);
    if (!edit.empty()) missing = edit;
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
    if (options_.program_source.empty()) program.words.front() = options_.program_path();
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

  void add_variables_and_input(launch::Program& program) const {
    if (!options_.input_name.empty())
      program.input = record::path_in(program.folder, options_.input_name);
    for (const auto& [name, value] : options_.variables) {
      const auto [ours, is_new] = program.variables.emplace(name, value);
      if (!is_new && name == "LD_PRELOAD") ours->second = value + ":" + ours->second;
    }
  }

  // Says what is wrong with the first metric that has no figure.
  std::string add_metrics(const config::Entries& found, const config::Entries& file_faults,
                          Outcome& outcome) const {
    Value figures = Value::object();
    std::string fault;
    for (const auto& [metric, source] : options_.figures) {
      const bool appears = found.contains(metric);
      if (const auto figure = appears ? parse_figure(found.at(metric)) : std::nullopt) {
        figures.set(metric, *figure);
        outcome.text += fmt::format("{:8} {}\n", metric, *figure);
      } else if (fault.empty() && file_faults.contains(metric)) {
        fault = fmt::format(
            "the metric {} is missing: {}\n  fix: name a file that it writes, relative to the run "
            "folder",
            metric, file_faults.at(metric));
      } else if (fault.empty()) {
        fault = fmt::format(
            "the metric {} {}\n  fix: compare its pattern, {}, with {}", metric,
            appears ? fmt::format("is \"{:.40}\", which is not a finite number", found.at(metric))
                    : "never appears in " + (source.file.empty() ? "the output" : source.file),
            source.pattern, source.file.empty() ? "stdout.txt" : source.file);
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
      return fmt::format(
          "\n  fix: it starts in its run folder, so write {{here}}/{0} for {0}, or list it under "
          "exec.inputs",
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
