#pragma once

// The files that are put into the run folder before the program starts.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jobs/job.hpp"

namespace dist::jobs {

struct StagedFile {
  std::string key;
  std::string source;
  std::string name;                 // within the run folder
  std::optional<std::string> text;  // of a template, once it is filled in
  bool is_folder = false;
};

// `source` under its own name, and all that it holds. Throws an InputError for what cannot be
// copied to `run_folder`.
std::vector<StagedFile> files_to_stage(const std::string& key, const std::string& source,
                                       const std::string& run_folder);

// They are copies and never links, since the program may write to them. A file of the same name and
// another content is set aside.
void stage(const std::vector<StagedFile>& files, Context& context);

// Whether dist writes a file of this name in a run folder, or tells what a folder is by it.
bool is_reserved_name(std::string_view name);

// Renames stdout.txt to stdout.1.txt, or the next name that is free, and returns that path.
std::string set_aside(const std::string& path);

}  // namespace dist::jobs
