#include "jobs/exec/metric_files.hpp"

#include <algorithm>
#include <filesystem>

#include "jobs/exec/metrics.hpp"

namespace dist::jobs {

MetricFiles::MetricFiles(const ExecOptions& options, const Context& context) {
  for (const auto& [name, metric] : options.figures) {
    if (!metric.file.empty()) files_[metric.file].patterns[name] = metric.pattern;
  }
  for (auto& [name, file] : files_) {
    file.path = std::filesystem::path(context.options().out) / name;
    // A program may append to its file. One that is not the run's to move is told by its stamp.
    const bool is_programs = !name.starts_with('/') && !name.starts_with("../") &&
                             !is_reserved_name(name) &&
                             std::ranges::count(options.staged, name, &StagedFile::name) == 0;
    if (is_programs && is_file(file.path)) set_aside(file.path);
    file.before = run::stamp_of(file.path);
  }
}

config::Entries MetricFiles::scan() const {
  constexpr std::int64_t piece = 1 << 20;
  config::Entries found;
  for (const auto& [name, file] : files_) {
    if (!file.is_written()) continue;
    const InputFile text(file.path);
    MetricScanner scanner(file.patterns);
    for (std::int64_t at = 0; at < text.size(); at += piece)
      scanner.feed(text.read_at(at, std::min(piece, text.size() - at)));
    found.merge(scanner.finish());
  }
  return found;
}

config::Entries MetricFiles::faults() const {
  config::Entries all;
  for (const auto& [name, file] : files_) {
    if (file.is_written()) continue;
    for (const auto& metric : file.patterns)
      all[metric.first] =
          (is_file(file.path) ? "the program did not write to " : "the program left no file ") +
          name;
  }
  return all;
}

}  // namespace dist::jobs
