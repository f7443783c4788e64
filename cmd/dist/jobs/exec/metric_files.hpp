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

  struct Findings {
    config::Entries matches;  // the last of each metric that has a file
    config::Entries faults;   // for a metric whose file has nothing from this attempt, why not
  };
  Findings scan() const;

 private:
  struct File {
    std::string path;
    run::FileStamp before;
    std::string checksum_before;
    config::Entries patterns;
  };
  std::map<std::string, File> files_;  // by Metric::file
};

}  // namespace dist::jobs
