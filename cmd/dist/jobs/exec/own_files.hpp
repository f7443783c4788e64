#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <string>

#include "jobs/job.hpp"
#include "runner/record/folder.hpp"

namespace dist::jobs {

// The program works in the run folder, and may well write a config.toml or a summary.json of its
// own. This notes the run's files before it starts, so that neither version is lost.
class OwnFiles {
 public:
  explicit OwnFiles(Context& context) : context_(context) {
    for (const auto name :
         {record::manifest_file, record::config_file, record::summary_file, record::metrics_file}) {
      before_[name] = is_file(context.path(name)) ? read_file(context.path(name)) : "";
    }
  }

  void restore() const {
    for (const auto& entry : before_) restore(entry.first);
  }

  // While the program runs.
  void save_manifest() {
    restore(record::manifest_file);
    context_.save_manifest();
    before_[record::manifest_file] = read_file(context_.path(record::manifest_file));
  }

 private:
  void restore(std::string_view name) const {
    const std::string& content = before_.at(name);
    const std::string path = context_.path(name);
    const bool is_intact = is_file(path) && InputFile(path).size() == std::ssize(content) &&
                           read_file(path) == content;
    if (is_intact) return;
    if (is_file(path)) {
      const std::string aside = fmt::format("program-{}", name);
      std::filesystem::rename(path, context_.path(aside));
      context_.warn(
          fmt::format("dist needs the name {}, so the program's is kept as {}", name, aside));
    }
    if (!content.empty()) write_atomically(path, content);
  }

  Context& context_;
  std::map<std::string_view, std::string> before_;
};

}  // namespace dist::jobs
