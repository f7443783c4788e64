#pragma once

// The files of a job that starts a program: that all attempts and all points of a sweep read the
// same, and which of them the program writes instead.
//
// Nobody tells us who wrote a file. One that is absent at first is an output. One that changes
// while the program runs is taken for an output on trial: if the program later ends well and leaves
// it alone, that change was an edit. The manifest's `outputs` hold what is known: a `path`, the
// `checksum` that it had at first, if it was there, and `edited` once it has failed its trial. One
// that is written and yet is as it was stays among the `inputs`, as `touched`: that proves nothing.

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runner/record/folder.hpp"
#include "runner/run/job.hpp"

namespace dist::run {

struct RunFiles {
  record::Value inputs = record::Value::list();
  record::Value outputs = record::Value::list();
  record::Value folders = record::Value::list();  // each with its `path` and the `names` in it
};

// Splits the fingerprints of the job's `files`. Refuses one that is not as `earlier`, or another
// point of the sweep around `folder`, found it.
RunFiles sort_files(const std::vector<JobFile>& files, const record::Value& fingerprints,
                    const std::string& folder, const record::RunFolder& earlier);

[[noreturn]] void refuse_changed_input(const std::string& path, const std::string& folder);

// All zero if there is no such file.
struct FileStamp {
  std::int64_t inode = 0;
  std::int64_t bytes = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;  // also by a new link or mode, or by a write that restores the time

  bool operator==(const FileStamp&) const = default;
  bool shows_write_since(const FileStamp& before) const {
    return inode != before.inode || bytes != before.bytes || modified_ns != before.modified_ns;
  }
};
FileStamp stamp_of(const std::string& path);

// Of a file's first bytes, as a manifest spells it. Empty if it has fewer.
std::string checksum_of_start(const std::string& path, std::int64_t bytes);

// Notes in the manifest which of the files that may be outputs change while the program runs.
class OutputWatch {
 public:
  OutputWatch(const std::vector<JobFile>& files, Context& context);

  // While the program runs; reads no file. Says whether the manifest has to be saved.
  bool look();
  // Once it has ended. Now the contents decide, unless a stop leaves no time to read them.
  void finish();
  // For a program that has ended well. The failure that an edited input means, or else nothing.
  std::string find_edit();
  // For one that has not. A file that is still absent may be the input that it lacked.
  void forget_absent();

 private:
  void take_for_outputs(const std::set<std::string>& paths);

  Context& context_;
  RunFiles at_start_;
  std::map<std::string, FileStamp> stamps_;  // at the start
  std::set<std::string> written_;
};

}  // namespace dist::run
