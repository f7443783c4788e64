#include "parallel/preload/roll_call.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace dist::preload {
namespace {

namespace fs = std::filesystem;

constexpr const char* verdict_name = "verdict";

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// What this launch's ranks have in common, and no other launch that shares the folder.
std::string launch_name(bool is_folder_given) {
  if (const std::string space = variable("PMIX_NAMESPACE"); !space.empty())
    return space + variable("OMPI_MCA_orte_precondition_transports");
  const bool is_spawned = !variable("PMI_SPAWNED").empty();
  return is_folder_given && !is_spawned ? "" : fmt::format("{}{}", getppid(), is_spawned);
}

std::string own_rank() {
  for (const char* name : {"PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (std::string rank = variable(name); !rank.empty()) return rank;
  }
  return "";
}

}  // namespace

RollCall::RollCall(bool takes_part) : takes_part_(takes_part) {
  const std::string given = variable("DIST_PRELOAD_FOLDER"), rank = own_rank();
  if (rank.empty()) return;
  std::error_code ignored;
  const fs::path folder = fs::absolute(given.empty() ? "/dev/shm" : given, ignored) /
                          fmt::format(".dist-preload-{}-{:x}", geteuid(),
                                      std::hash<std::string>{}(launch_name(!given.empty())));
  mkdir(folder.c_str(), S_IRWXU);
  struct stat facts{};
  if (lstat(folder.c_str(), &facts) != 0 || !S_ISDIR(facts.st_mode) || facts.st_uid != geteuid())
    return;
  folder_ = folder;
  if (takes_part) fs::create_symlink("present", folder_ / rank, ignored);
}

RollCall::Verdict RollCall::verdict(int rank, int ranks) const {
  if (ranks == 1 || folder_.empty()) return {ranks == 1, rank == 0};
  std::error_code error;
  int present = 0;
  for (fs::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error))
    present += entry->path().filename() == verdict_name ? 0 : 1;
  // Making a link is atomic, on NFS too, and fails if it is there.
  fs::create_symlink(present == ranks ? "yes" : "no", folder_ / verdict_name, error);
  const bool is_ours = !error;
  return {takes_part_ && fs::read_symlink(folder_ / verdict_name, error) == "yes", is_ours};
}

void RollCall::clear() const {
  std::error_code ignored;
  if (!folder_.empty()) fs::remove_all(folder_, ignored);
}

}  // namespace dist::preload
