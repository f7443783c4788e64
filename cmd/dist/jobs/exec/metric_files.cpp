#include "jobs/exec/metric_files.hpp"

#include <algorithm>
#include <filesystem>

#include "jobs/exec/metrics.hpp"

namespace dist::jobs {
namespace {

config::Entries last_matches(const config::Entries& patterns, const InputFile& text,
                             std::int64_t begin, std::int64_t end) {
  constexpr std::int64_t piece = 1 << 20;
  MetricScanner scanner(patterns);
  for (std::int64_t at = begin; at < end; at += piece)
    scanner.feed(text.read_at(at, std::min(piece, end - at)));
  return scanner.finish();
}

}  // namespace

MetricFiles::MetricFiles(const ExecOptions& options, const Context& context) {
  for (const auto& [name, metric] : options.figures) {
    if (!metric.file.empty()) files_[metric.file].patterns[name] = metric.pattern;
  }
  for (auto& [name, file] : files_) {
    file.path = std::filesystem::path(context.options().out) / name;
    // A program may append to its file. Of one that is not the run's to move, we note what it
    // holds.
    const bool is_programs = !name.starts_with('/') && !name.starts_with("../") &&
                             !is_reserved_name(name) &&
                             std::ranges::count(options.staged, name, &StagedFile::name) == 0;
    if (is_programs && is_file(file.path)) set_aside(file.path);
    file.before = run::stamp_of(file.path);
    file.checksum_before = run::checksum_of_start(file.path, file.before.bytes);
  }
}

MetricFiles::Findings MetricFiles::scan() const {
  Findings found;
  for (const auto& [name, file] : files_) {
    const std::int64_t old_end = file.before.bytes;
    const bool starts_as_before =
        run::checksum_of_start(file.path, old_end) == file.checksum_before;
    if (!is_file(file.path) ||
        (starts_as_before && !run::stamp_of(file.path).shows_write_since(file.before))) {
      for (const auto& metric : file.patterns)
        found.faults[metric.first] =
            (is_file(file.path) ? "the program did not write to " : "the program left no file ") +
            name;
      continue;
    }
    const InputFile text(file.path);
    config::Entries matches = last_matches(file.patterns, text, 0, text.size());
    // A file that has not grown was written afresh. In one that has, a match may span the old end.
    if (starts_as_before && old_end > 0 && text.size() > old_end) {
      const config::Entries added = last_matches(file.patterns, text, old_end, text.size());
      for (const auto& [metric, old] : last_matches(file.patterns, text, 0, old_end)) {
        if (added.contains(metric) || !matches.contains(metric) || matches.at(metric) != old)
          continue;
        matches.erase(metric);
        found.faults[metric] = "the program added no match to " + name;
      }
    }
    found.matches.merge(matches);
  }
  return found;
}

}  // namespace dist::jobs
