#include "jobs/exec/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/strings.hpp"
#include "jobs/exec/metrics.hpp"
#include "jobs/exec/named_files.hpp"
#include "jobs/exec/placeholders.hpp"
#include "runner/launch/process.hpp"

namespace dist::jobs {
namespace {

namespace fs = std::filesystem;

// Adds the line or flag that set the key to the step's InputError.
void blaming_key(const config::Schema& schema, const std::string& key,
                 const std::function<void()>& step) {
  try {
    step();
  } catch (const InputError& error) {
    schema.refuse(key, error.what(), "");
  }
}

// Fills in texts, and notes which parameters they use and where they have {here}.
class Filler {
 public:
  Filler(ExecOptions& options, const config::Schema& schema, const RunOptions& run)
      : options_(options),
        values_{{"ranks", std::to_string(run.ranks)},
                {"seed", std::to_string(run.seed)},
                {"out", run.out},
                {"here", options.here}} {
    for (const auto& [name, value] : options.parameters) {
      options.unused_parameters.push_back(name);
      if (values_.emplace(name, value).second) continue;
      schema.refuse("parameters." + name, fmt::format("{{{}}} is set by dist itself", name),
                    "give the parameter another name");
    }
  }

  std::string word(const std::string& text, std::string_view what) {
    return fill_placeholders(text, values(options_.here), what);
  }

  // `fill` makes a text that the program will see, and so may name files for it.
  std::string for_program(const std::string& key, const auto& fill) {
    std::string marked = fill(values({here_mark}));
    std::string text = replaced(marked, here_mark, options_.here);
    if (marked != text) options_.marked_texts.emplace_back(key, std::move(marked));
    return text;
  }

 private:
  PlaceholderValues values(const std::string& here) {
    return [this, here](const std::string& name) -> std::optional<std::string> {
      std::erase(options_.unused_parameters, name);
      if (!values_.contains(name)) return {};
      return name == "here" ? here : values_.at(name);
    };
  }

  ExecOptions& options_;
  config::Entries values_;
};

std::string template_text(const StagedFile& file) {
  constexpr std::int64_t most_bytes = 64 << 20;
  const auto refuse = [&](std::string_view fault) {
    throw InputError("", fmt::format("the template {} {}", file.source, fault),
                     "list it under exec.inputs, which are copied as they are");
  };
  if (file.is_folder) refuse("is a folder");
  if (InputFile(file.source).size() > most_bytes) refuse("has more than 64 MiB");
  std::string text = read_file(file.source);
  if (text.find('\0') != text.npos) refuse("is binary, or UTF-16");
  return text;
}

void add_staged(ExecOptions& options, const std::string& key, const std::string& typed,
                Filler& filler) {
  // The folders above the experiment may have braces in their names.
  const bool is_literal = typed.starts_with('/') && (is_file(typed) || is_folder(typed));
  const fs::path source = is_literal ? typed : filler.word(typed, "the path");
  std::string path = (options.here / source).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  const std::vector<StagedFile> files = files_to_stage(key, path, options.run_folder);
  const std::string& name = files.front().name;
  if (is_reserved_name(name)) {
    throw InputError("", fmt::format("dist needs the name {} in the run folder", name),
                     "rename the file, or put it in a folder and list that under exec.inputs");
  }
  const auto rival = std::ranges::find(options.staged, name, &StagedFile::name);
  if (rival != options.staged.end()) {
    throw InputError("",
                     fmt::format("{} and {} of {} would both be {} in the run folder", path,
                                 rival->source, rival->key, name),
                     "list each file once, and rename one of two that share a name");
  }
  options.staged.insert(options.staged.end(), files.begin(), files.end());
}

void check_files(ExecOptions& options, const config::Schema& schema, Filler& filler) {
  blaming_key(schema, "exec.inputs", [&] {
    for (const std::string& path : options.inputs) add_staged(options, "exec.inputs", path, filler);
  });
  for (const std::string& path : options.templates) {
    const std::size_t place = options.staged.size();
    std::string text;
    blaming_key(schema, "exec.templates", [&] {
      add_staged(options, "exec.templates", path, filler);
      text = template_text(options.staged[place]);
    });
    StagedFile& file = options.staged[place];
    file.text = filler.for_program(file.key, [&](const PlaceholderValues& values) {
      return fill_template(text, values, file.source);
    });
  }
  if (options.standard_input.empty()) return;
  blaming_key(schema, "exec.stdin", [&] {
    options.input_name = fs::path(filler.word(options.standard_input, "stdin")).lexically_normal();
    const auto file = std::ranges::find(options.staged, options.input_name, &StagedFile::name);
    if (file != options.staged.end() && !file->is_folder) return;
    throw InputError(
        "", fmt::format("stdin is {}, which is no file of the run folder", options.input_name),
        "list it under exec.inputs or exec.templates, and give stdin its name there");
  });
}

// A staged program may be named by its source or by its copy. It is the copy that runs.
void check_program_path(ExecOptions& options) {
  std::string& word = options.words.front();
  const std::string path = (fs::path(options.here) / word).lexically_normal();
  const fs::path run_folder = options.run_folder;
  const auto by_source = std::ranges::find(options.staged, path, &StagedFile::source);
  const StagedFile* file =
      by_source != options.staged.end() ? &*by_source : options.staged_at(path);
  // ./run.sh is by now a path beside the experiment, though it may be staged from elsewhere.
  if (file == nullptr && !is_file(path))
    file = options.staged_at(run_folder / fs::path(path).lexically_relative(options.here));
  word = file == nullptr ? path : (run_folder / file->name).string();
  if (file != nullptr) options.program_source = file->source;
  options.program_path();
}

void check_environment(ExecOptions& options, const config::Schema& schema, Filler& filler) {
  for (const auto& entry : options.environment) {
    const std::string& name = entry.first;
    blaming_key(schema, "exec.environment." + name, [&] {
      if (name.find('-') != name.npos || std::isdigit(static_cast<unsigned char>(name[0])) != 0) {
        throw InputError("", name + " cannot be the name of a variable",
                         "use letters, digits and _, with no digit first");
      }
      options.variables[name] =
          filler.for_program("exec.environment", [&](const PlaceholderValues& values) {
            return fill_placeholders(entry.second, values, name);
          });
    });
  }
}

// An entry is NAME, NAME.pattern or NAME.file.
void add_metric(ExecOptions& options, const std::string& entry, const std::string& text,
                Filler& filler) {
  const std::string name = entry.substr(0, entry.find('.'));
  const auto refuse = [&](std::string_view fault) {
    throw InputError("", fmt::format("the metric {} {}", name, fault),
                     fmt::format("write {0} = {{ file = \"FILE\", pattern = 'PATTERN' }}, or "
                                 "--metrics '{0}.file=FILE,{0}.pattern=PATTERN'",
                                 name));
  };
  if (entry != name && options.metrics.contains(name)) refuse("is both a pattern and a table");
  if (entry == name + ".file") {
    if (!options.metrics.contains(name + ".pattern")) refuse("has no pattern");
    options.figures[name].file = fs::path(filler.word(text, "the path")).lexically_normal();
    return;
  }
  const std::string packed = replaced(text, ' ', "");
  if (packed.starts_with("{file=") || packed.starts_with("{pattern="))
    refuse("is a table in quotes");
  const MetricScanner valid(config::Entries{{name, text}});
  options.figures[name].pattern = text;
}

}  // namespace

void ExecOptions::declare(config::Schema& schema) {
  schema.table("exec", "A program of your own");
  schema
      .add("command", command, config::command_word(),
           "The program and its arguments, which every rank runs in the run folder, with no shell. "
           "{NAME} is a parameter; {ranks}, {seed}, {out} and {here} exist too")
      .starter(R"(["echo", "size {size} on {ranks} ranks: 1.5 GFLOP/s"])");
  schema
      .add("inputs", inputs, config::input_path(),
           "Files and folders that are copied into the run folder, under the same names")
      .example(R"(["mesh.dat"])")
      .listed_by_job();
  schema
      .add("templates", templates, config::input_path(),
           "Text files that are copied there with each {NAME} filled in")
      .example(R"(["input.txt"])")
      .listed_by_job();
  schema
      .add("stdin", standard_input, config::text(),
           "The name of an input or a template, which rank 0 reads as its standard input")
      .example(R"("input.txt")");
  config::Kind<std::string> text_or_empty = config::command_word();
  text_or_empty.info = config::text().info;
  schema
      .add_table("environment", environment, text_or_empty,
                 "Variables for every rank, with each {NAME} filled in")
      .example(R"({ OMP_NUM_THREADS = "1" })");
  schema
      .add_table(
          "metrics", metrics, config::text(),
          "For each figure, a pattern whose first group finds it in a line of the output; the "
          "last match counts. NAME.file and NAME.pattern read it from a file that the program "
          "writes")
      .with_fields({"file", "pattern"})
      .starter(R"({ gflops = '(\S+) GFLOP/s' })");
  schema.add("timeout", timeout, config::duration(), "End the program after this long; 0 for never")
      .example(R"("10m")");
  schema.add("preload", preload, config::boolean(),
             "Run it on our collectives, and record their share of the time");
  schema
      .add("here", here, config::path(),
           "What {here} stands for; by default the experiment file's folder")
      .example(R"(".")")
      .file_folder_by_default();
  schema.table(
      "parameters",
      "Values for the command and its templates, each of which can be swept as parameters.NAME");
  schema.add_table("", parameters, config::scalar(), "The value of each {NAME}")
      .starter("size = 1000");
}

void ExecOptions::check(const config::Schema& schema, const RunOptions& run) {
  if (command.empty() || command.front().empty()) {
    schema.refuse("exec.command", "no program is given",
                  R"(set command = ["./program", "argument"] under [exec])");
  }
  if (run.transport != TransportKind::mpi)
    schema.refuse("run.transport", "a program's ranks are processes", "leave run.transport out");
  run_folder = run.out;
  Filler filler(*this, schema, run);
  for (const auto& entry : metrics) {
    blaming_key(schema, "exec.metrics." + entry.first,
                [&] { add_metric(*this, entry.first, entry.second, filler); });
  }
  blaming_key(schema, "exec.command", [&] {
    for (const std::string& word : command) {
      words.push_back(filler.for_program("exec.command", [&](const PlaceholderValues& values) {
        return fill_placeholders(word, values, "the command");
      }));
    }
  });
  check_files(*this, schema, filler);
  if (words.front().find('/') != std::string::npos)
    blaming_key(schema, "exec.command", [&] { check_program_path(*this); });
  check_environment(*this, schema, filler);
  if (preload) blaming_key(schema, "exec.preload", preload_library);
}

const StagedFile* ExecOptions::staged_at(const std::string& path) const {
  const std::string name = fs::path(path).lexically_normal().lexically_relative(run_folder);
  const auto file = std::ranges::find(staged, name, &StagedFile::name);
  return file == staged.end() ? nullptr : &*file;
}

std::string ExecOptions::program_path() const {
  const std::string& name = program_source.empty() ? words.front() : program_source;
  if (const auto path = launch::find_program(name)) return fs::absolute(*path);
  const bool is_path = name.starts_with('/');
  if (is_path && is_file(name))
    throw InputError("", name + " is not executable", "run chmod +x on it");
  throw InputError("", fmt::format("there is no program {}{}", name, is_path ? "" : " on the PATH"),
                   name.find(' ') != name.npos ? "give each argument as an item of its own"
                   : is_path                   ? "build it first; the path is relative to the file"
                             : "for a file beside the experiment, write ./" + name);
}

std::string ExecOptions::preload_library() {
  const fs::path folder = fs::path(launch::own_program()).parent_path();
  for (const char* place : {".", DIST_LIBRARY_FROM_BINARY}) {
    std::string path = (folder / place / "libdist_preload.so").lexically_normal();
    if (!is_file(path)) continue;
    if (path.find_first_of(" :") == path.npos) return path;
    throw InputError("", "LD_PRELOAD cannot take the space or colon in " + path,
                     "install dist under another path");
  }
  throw InputError("", "libdist_preload.so is neither beside dist nor installed with it",
                   "run ./dev build, or install dist again");
}

}  // namespace dist::jobs
