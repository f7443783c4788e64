#include "parallel/preload/lifetime.hpp"

#include <fmt/core.h>
#include <mpi.h>

#include <array>
#include <memory>

#include "parallel/preload/groups.hpp"
#include "parallel/preload/loaded.hpp"
#include "parallel/preload/profile.hpp"
#include "parallel/preload/roll_call.hpp"

namespace dist::preload {
namespace {

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the first one last.
void at_finalize(std::function<void()> step) {
  using Step = std::function<void()>;
  const auto on_delete = [](MPI_Comm, int /*key*/, void* kept, void* /*unused*/) -> int {
    (*std::unique_ptr<Step>(static_cast<Step*>(kept)))();
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
  PMPI_Comm_set_attr(MPI_COMM_SELF, key, new Step(std::move(step)));
}

}  // namespace

int start(bool takes_part, const std::function<int()>& init) {
  const RollCall roll(takes_part);
  if (const int code = init(); code != MPI_SUCCESS) return code;
  int rank = 0;
  int ranks = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (const RollCall::Verdict verdict = roll.verdict(rank, ranks); !verdict.are_all_present) {
    if (verdict.is_ours) {
      fmt::print(stderr,
                 "dist preload: not every rank is known to take part, so the MPI library makes all "
                 "calls\n  fix: preload every rank, before any other tool; across nodes, set "
                 "DIST_PRELOAD_FOLDER to a folder that they share\n");
    }
    at_finalize([roll] { roll.clear(); });
    return MPI_SUCCESS;
  }

  // A spawned job inherits the name of its parent's profile.
  MPI_Comm parent = MPI_COMM_NULL;
  PMPI_Comm_get_parent(&parent);
  // One rank's buffer may be on a GPU while another's is not, so all must stand aside together.
  std::array<int, 2> all{is_profiling && parent == MPI_COMM_NULL ? 1 : 0,
                         has_gpu_runtime() ? 0 : 1};
  PMPI_Allreduce(MPI_IN_PLACE, all.data(), all.size(), MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  const auto [all_are_profiling, all_are_on_hosts] = all;
  if (rank == 0) roll.clear();
  if (all_are_on_hosts != 0) Group::start_serving();
  at_finalize([gathers = all_are_profiling != 0] {
    Group::stop_serving();
    if (gathers) gather_profile();
  });
  start_profile();
  return MPI_SUCCESS;
}

}  // namespace dist::preload
