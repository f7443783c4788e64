#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jobs/exec/staging.hpp"
#include "jobs/job.hpp"

namespace dist::jobs {

struct Metric {
  std::string pattern;
  std::string file;  // relative to the run folder; empty for the program's output
};

// The tables [exec] and [parameters].
struct ExecOptions {
  std::vector<std::string> command;
  std::vector<std::string> inputs;
  std::vector<std::string> templates;
  std::string standard_input;
  config::Entries environment;
  config::Entries metrics;
  std::optional<double> timeout;
  bool preload = false;
  std::string here;
  config::Entries parameters;

  // Set by check(), with the placeholders filled in.
  std::vector<std::string> words;  // the command
  std::vector<StagedFile> staged;
  std::string run_folder;
  std::string program_source;  // if the command starts with a staged copy
  std::string input_name;      // of the staged file that rank 0 reads
  config::Entries variables;
  std::map<std::string, Metric> figures;
  std::vector<std::pair<std::string, std::string>> marked_texts;  // by key; see files_named_in
  std::vector<std::string> unused_parameters;

  void declare(config::Schema& schema);
  void check(const config::Schema& schema, const RunOptions& run);

  // The staged file that will be at this path, or null.
  const StagedFile* staged_at(const std::string& path) const;

  // These throw an InputError if there is no such file. A program on the PATH is looked up late,
  // since a batch job may load it as a module. Of a staged program, this is the source.
  std::string program_path() const;
  static std::string preload_library();
};

}  // namespace dist::jobs
