#include "runner/batch/directives.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/strings.hpp"

namespace dist::batch {
namespace {

constexpr double longest_warning_seconds = 65535;  // sbatch's limit

struct SbatchOption {
  std::string flag;  // "--time" or "-t"
  std::string value;
  std::string spelling;
};

// As sbatch reads a line of a script: either kind of quote keeps spaces, and is removed. An
// unpaired quote is taken as a letter.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words(1);
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    const std::size_t closing = letter == '"' || letter == '\'' ? line.find(letter, at + 1) : 0;
    if (closing != 0 && closing != line.npos) {
      words.back() += line.substr(at + 1, closing - at - 1);
      at = closing;
    } else if (letter != ' ' && letter != '\t') {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

SbatchOption parse_extra(const config::Schema& schema, const std::string& item) {
  const std::vector<std::string> words = words_of(trimmed(item));
  if (std::any_of(words.begin() + 1, words.end(), [](auto& w) { return w.starts_with('-'); })) {
    schema.refuse("slurm.extra", "an item of slurm.extra holds several options",
                  "give each an item, or an --extra, of its own");
  }
  const std::string text = joined(words, " ");
  const bool is_long = text.starts_with("--");
  const std::size_t end = std::min(is_long ? text.find_first_of("= ") : 2, text.size());
  const bool is_attached = !is_long && end < text.size() && text[end] != ' ';
  SbatchOption option{text.substr(0, end),
                      text.substr(std::min(is_attached ? end : end + 1, text.size())), text};
  if (is_attached && option.value.find_first_of("= \t\"'#\\") != text.npos)
    option.spelling = option.flag + " " + option.value;
  return option;
}

// The options that would contradict a line of the script, each with the key that causes the line.
std::map<std::string, std::string> taken_options(const launch::SlurmOptions& options) {
  std::map<std::string, std::string> taken;
  const auto take = [&](bool is_set, const char* key, std::initializer_list<const char*> flags) {
    for (const char* flag : flags) {
      if (is_set) taken[flag] = key;
    }
  };
  take(true, "",
       {"--ntasks", "-n", "--nodes", "-N", "--ntasks-per-node", "--cpus-per-task", "-c", "--array",
        "-a", "--chdir", "-D", "--signal", "--output", "-o"});
  take(options.max_requeues > 0, "slurm.max_requeues", {"--no-requeue"});
  take(options.time.has_value(), "slurm.time", {"--time", "-t"});
  take(options.memory.has_value(), "slurm.memory", {"--mem", "--mem-per-cpu", "--mem-per-gpu"});
  take(!options.partition.empty(), "slurm.partition", {"--partition", "-p"});
  take(!options.account.empty(), "slurm.account", {"--account", "-A"});
  take(!options.qos.empty(), "slurm.qos", {"--qos", "-q"});
  take(!options.constraint.empty(), "slurm.constraint", {"--constraint", "-C"});
  take(!options.mail.empty(), "slurm.mail", {"--mail-user"});
  take(options.exclusive, "slurm.exclusive", {"--oversubscribe", "-s"});
  return taken;
}

void check_extras(const config::Schema& schema, launch::SlurmOptions& options) {
  std::map<std::string, std::string> taken = taken_options(options);
  for (const std::string& item : std::exchange(options.extra, {})) {
    const SbatchOption option = parse_extra(schema, item);
    if (const auto rival = taken.find(option.flag); rival != taken.end()) {
      const std::string& key = rival->second;
      schema.refuse(
          "slurm.extra",
          fmt::format("slurm.extra may not set {}, which {}", option.flag,
                      key.empty() ? "the script depends on" : "would contradict " + key),
          key.empty() ? "use run.ranks, run.out, [sweep] or the keys of [slurm]" : "keep only one");
    }
    const bool is_time = option.flag == "--time" || option.flag == "-t";
    if (is_time) taken["--time"] = taken["-t"] = item;
    if (option.flag == "--mem" || option.flag.starts_with("--mem-per-"))
      taken["--mem"] = taken["--mem-per-cpu"] = taken["--mem-per-gpu"] = item;
    if (const auto limit = launch::parse_sbatch_time(option.value); is_time && limit > 0.0) {
      options.time = limit;
    } else {
      options.extra.push_back(option.spelling);
    }
  }
}

}  // namespace

launch::SlurmOptions checked_options(const config::Schema& schema, launch::SlurmOptions options) {
  check_extras(schema, options);
  if (options.signal_before >= options.time.value_or(longest_warning_seconds) ||
      options.signal_before > longest_warning_seconds) {
    schema.refuse("slurm.signal_before",
                  "slurm.signal_before must be shorter than slurm.time, and than 18h",
                  "allow a minute more than a checkpoint takes");
  }
  if (options.executable.find('/') != std::string::npos && !options.executable.starts_with('/')) {
    schema.refuse("slurm.executable", "slurm.executable is relative, and the job runs elsewhere",
                  "give an absolute path, or a name that is on the job's PATH");
  }
  if (options.mpi.empty()) options.mpi = launch::usual_mpi_plugin();
  return options;
}

// sbatch knows double quotes and backslashes, and expands nothing.
std::string directive(const std::string& option) {
  const std::size_t end = option.find_first_of("= ");
  const std::string value = end == option.npos ? option : option.substr(end + 1);
  if (value.find_first_of(" \t\"'#\\") == value.npos) return "#SBATCH " + option + "\n";
  return fmt::format("#SBATCH {}\"{}\"\n", option.substr(0, end + 1),
                     replaced(replaced(value, '\\', "\\\\"), '"', "\\\""));
}

}  // namespace dist::batch
