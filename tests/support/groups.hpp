#pragma once

// Runs a check on groups of ranks: strict threads as a rule, or parts of the MPI world when the
// test program was started by mpirun.

#include <cstdlib>
#include <string>

#include "parallel/comm/mpi.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

// Null unless under mpirun.
inline dist::Comm* mpi_world() {
  if (std::getenv("DIST_TEST_MPI") == nullptr) return nullptr;
  static struct Session : dist::MpiSession {
    Session() : MpiSession(dist::Threading::multiple) {}
    ~Session() { finalize(); }
  } session;
  return &session.world();
}

// What one rank found wrong. Assertions wait for the end, since a rank that leaves strands others.
class Faults {
 public:
  void expect(bool holds, const std::string& what) {
    if (!holds) text_ += what + "\n";
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// Calls check(comm, faults) on a group of this size, and returns the faults that this process saw.
inline std::string faults_on(int ranks, const std::function<void(dist::Comm&, Faults&)>& check,
                             const dist::ThreadOptions& options) {
  const auto run = [&](dist::Comm& comm) {
    Faults faults;
    check(comm, faults);
    if (faults.text().empty()) return std::string();
    return "rank " + std::to_string(comm.rank()) + " of " + std::to_string(ranks) + ":\n" +
           faults.text();
  };
  if (dist::Comm* world = mpi_world()) {
    const bool inside = world->rank() < ranks;
    dist::Comm group = world->split(inside ? 0 : 1);
    return inside ? run(group) : "";
  }
  std::string all;
  for (const std::string& text : dist::run_ranks(ranks, run, options)) all += text;
  return all;
}

inline void check_on(int ranks, const std::function<void(dist::Comm&, Faults&)>& check,
                     const dist::ThreadOptions& options = {.strict = true}) {
  const std::string faults = faults_on(ranks, check, options);
  INFO(faults);
  CHECK(faults.empty());
}

inline void check_on_every_count(const std::function<void(dist::Comm&, Faults&)>& check) {
  const int most = mpi_world() != nullptr ? mpi_world()->size() : 13;
  for (int ranks = 1; ranks <= most; ++ranks) check_on(ranks, check);
}
