#pragma once

// Mutual exclusion that asks nothing of a file system's locks, which may fail, or may succeed and
// yet reach no other node. A holder keeps an empty file in the folder, whose name says which
// process it is. Its own machine looks that process up; others see it touch the file.

#include <memory>
#include <string>
#include <string_view>
#include <thread>

namespace dist::record {

// A killed holder may take this long to be gone, so nobody is refused sooner.
inline constexpr double patience_seconds = 2;

class Lease {
 public:
  // Null if another process has this role in the folder. After a holder on another machine has
  // died, this waits for its lease to run out, for half a minute at most.
  static std::unique_ptr<Lease> take(const std::string& folder, std::string_view role);
  static bool is_held(const std::string& folder, std::string_view role);

  // Only announces a claim, in a new file; `take` finds out whether it is alone.
  explicit Lease(std::string path);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

 private:
  void renew(const std::stop_token& stop) const;

  std::string path_;
  std::jthread renewer_;
};

}  // namespace dist::record
