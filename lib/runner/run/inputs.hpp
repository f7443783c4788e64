#pragma once

// The files of a job that starts a program: that all attempts and all points of a sweep read the
// same, and which of them the program writes instead.
//
// Nobody tells us who wrote a file. One that is absent at first is an output. One that changes
// while the program runs is taken for an output on trial: if the program later ends well and leaves
// it alone, that change was an edit. The manifest's `outputs` hold what is known: a `path`, the
// `checksum` that it had at first, if it was there, and `edited` once it has failed its trial.

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runner/record/folder.hpp"
#include "runner/run/job.hpp"

namespace dist::run {

struct RunFiles {
  record::Value inputs = record::Value::list();
  record::Value outputs = record::Value::list();
};

// Splits the fingerprints of the job's `files`. Refuses one that is not as `earlier`, or another
// point of the sweep around `folder`, found it.
RunFiles sort_files(const std::vector<JobFile>& files, const record::Value& fingerprints,
                    const std::string& folder, const record::RunFolder& earlier);

[[noreturn]] void refuse_changed_input(const std::string& path, const std::string& folder);

// Changes with any write to the file. All zero if there is none.
using FileStamp = std::array<std::int64_t, 4>;
FileStamp stamp_of(const std::string& path);

// Notes in the manifest which of the files that may be outputs change while the program runs.
class OutputWatch {
 public:
  OutputWatch(const std::vector<JobFile>& files, Context& context);

  // Says whether the manifest has to be saved.
  bool look();
  // For a program that has ended well. The failure that an edited input means, or else nothing.
  std::string find_edit();
  // For one that has not. A file that is still absent may be the input that it lacked.
  void forget_absent();

 private:
  Context& context_;
  std::map<std::string, FileStamp> untouched_;
};

}  // namespace dist::run
