#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace dist::launch {

// While it lives, this process becomes the parent of whatever its children leave behind. At its end
// it kills all of those. Children from before it are spared, such as the tee of `> >(tee log)`.
class OrphanReaper {
 public:
  OrphanReaper();
  OrphanReaper(const OrphanReaper&) = delete;
  OrphanReaper& operator=(const OrphanReaper&) = delete;
  ~OrphanReaper();

 private:
  std::vector<pid_t> spared_;
};

// A process that stands by in case this one dies with no chance to clear up, as by SIGKILL. It then
// kills all processes that have `variable` in their environment, and their descendants; `child`
// goes last, since a launcher has files to remove. It shares our locks, so a folder is not free
// before they are all gone.
class OrphanGuard {
 public:
  OrphanGuard(pid_t child, const std::string& variable);
  OrphanGuard(const OrphanGuard&) = delete;
  OrphanGuard& operator=(const OrphanGuard&) = delete;
  ~OrphanGuard();

  // A name that no other guard has.
  static std::string new_variable();

 private:
  pid_t guard_ = -1;
};

}  // namespace dist::launch
