#pragma once

#include <filesystem>

namespace dist::preload {

// Finds out whether every rank of MPI_COMM_WORLD has the preload. It sends no message, since a rank
// without the preload would take one for its program's. Each rank leaves a file in a folder before
// MPI_Init, which waits for all. The first to count the files then leaves the verdict for the
// others, so all agree even if one was late.
//
// The folder is in $DIST_PRELOAD_FOLDER, or else in /dev/shm. Ranks that do not share it all say
// no.
class RollCall {
 public:
  // Before MPI_Init.
  explicit RollCall(bool takes_part);

  struct Verdict {
    bool are_all_present = false;
    bool is_ours = false;  // true on one of the ranks that share a folder
  };
  // After MPI_Init.
  Verdict verdict(int rank, int ranks) const;
  // Removes the files. After a yes, every rank must have had its answer; after a no, it need not.
  void clear() const;

 private:
  bool takes_part_;
  std::filesystem::path folder_;  // empty if it cannot be used
};

}  // namespace dist::preload
