#pragma once

// Making a folder, and keeping other processes from writing to it.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"
#include "runner/record/lease.hpp"

namespace dist::record {

// With its parents; one that exists is fine.
void make_folder(const std::string& path);
// For a folder that another node has just made. NFS remembers for up to a minute that a name did
// not exist, so this may wait that long. Where the nodes share no file system, it makes the folder.
void wait_for_folder(const std::string& path);

// runs/NAME-DATE-TIME in the working directory, as an absolute path. Unless `create` is false it
// is made, and no other process gets the same one.
std::string new_run_folder(std::string_view name, bool create = true);
// The last folder that new_run_folder made for this name.
std::optional<std::string> latest_run_folder(std::string_view name);

// Throws an InputError if the folder has files of a kind that a run writes.
void require_no_results(const std::string& folder);

// The right to write a folder, which ends with its holder, however that dies. It is a lock of the
// kernel's, and a lease for file systems whose locks do not reach every node.
class FolderLock {
 public:
  // Makes the folder. Throws an InputError if another process holds it.
  static FolderLock take(const std::string& folder);
  // A second lock, which is waited for: the points of a sweep hold it to update shared files.
  static FolderLock take_turn(const std::string& folder);
  static bool is_held(const std::string& folder);

 private:
  explicit FolderLock(const std::string& folder);
  Descriptor file_;
  std::unique_ptr<Lease> lease_;
};

}  // namespace dist::record
