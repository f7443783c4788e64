#pragma once

#include <map>
#include <string>

#include "jobs/exec/options.hpp"
#include "runner/run/inputs.hpp"

namespace dist::jobs {

// The files that metrics are read from. Made before the program starts, so that no figure comes
// from an earlier attempt.
class MetricFiles {
 public:
  MetricFiles(const ExecOptions& options, const Context& context);

  // The last match of each metric that has a file.
  config::Entries scan() const;
  // For each metric whose file could not be searched, why not.
  config::Entries faults() const;

 private:
  struct File {
    std::string path;
    run::FileStamp before;
    config::Entries patterns;

    bool is_written() const { return is_file(path) && run::stamp_of(path) != before; }
  };
  std::map<std::string, File> files_;  // by Metric::file
};

}  // namespace dist::jobs
