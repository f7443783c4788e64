#include "parallel/preload/profile.hpp"

#include <fmt/core.h>
#include <mpi.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/stopwatch.hpp"
#include "base/strings.hpp"

namespace dist::preload {
namespace {

constexpr int profile_format = 1;
constexpr std::array names{"allreduce", "broadcast", "reduce", "allgather", "barrier"};
constexpr std::size_t size_classes = 64;  // class k holds up to 2^(k-1) bytes, and class 0 none

enum Figure { calls, our_calls, total_bytes, nanoseconds, figures };

std::array<std::atomic<std::int64_t>, names.size() * size_classes * figures> counts;
Stopwatch since_start;
std::string gathered;

const char* profile_path() { return std::getenv("DIST_PRELOAD_PROFILE"); }

// Every figure is the mean over the ranks.
std::string as_json(const std::vector<std::int64_t>& sums, int ranks) {
  std::vector<std::string> rows;
  for (std::size_t slot = 0; slot < names.size() * size_classes; ++slot) {
    const auto mean = [&](Figure figure) {
      return static_cast<double>(sums[slot * figures + figure]) / ranks;
    };
    if (mean(calls) == 0) continue;
    rows.push_back(fmt::format(
        R"(    {{"collective": "{}", "up_to_bytes": {}, "calls": {}, "our_calls": {}, "bytes": {}, "seconds": {}}})",
        names.at(slot / size_classes), (std::uint64_t{1} << slot % size_classes) >> 1, mean(calls),
        mean(our_calls), mean(total_bytes), mean(nanoseconds) / 1e9));
  }
  return fmt::format(
      "{{\n  \"format\": {},\n  \"ranks\": {},\n  \"seconds\": {},\n  \"collectives\": [\n{}\n  "
      "]\n}}\n",
      profile_format, ranks, static_cast<double>(sums.back()) / ranks / 1e9, joined(rows, ",\n"));
}

}  // namespace

const bool is_profiling = profile_path() != nullptr;

void start_profile() { since_start.restart(); }

void count_call(Collective collective, std::size_t bytes, bool is_ours, double seconds) {
  const std::size_t size_class = bytes == 0 ? 0 : std::bit_width(bytes - 1) + 1;
  const std::size_t slot =
      static_cast<std::size_t>(collective) * size_classes + std::min(size_class, size_classes - 1);
  const auto add = [&](Figure figure, auto amount) {
    counts[slot * figures + figure].fetch_add(static_cast<std::int64_t>(amount),
                                              std::memory_order_relaxed);
  };
  add(calls, 1);
  add(our_calls, is_ours);
  add(total_bytes, bytes);
  add(nanoseconds, seconds * 1e9);
}

void gather_profile() {
  std::vector<std::int64_t> mine(counts.begin(), counts.end());
  mine.push_back(static_cast<std::int64_t>(since_start.seconds() * 1e9));
  std::vector<std::int64_t> sums(mine.size());
  PMPI_Reduce(mine.data(), sums.data(), static_cast<int>(mine.size()), MPI_INT64_T, MPI_SUM, 0,
              MPI_COMM_WORLD);
  int rank = 0;
  int ranks = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (rank == 0) gathered = as_json(sums, ranks);
}

void write_profile() {
  if (gathered.empty() || profile_path() == nullptr) return;
  try {
    write_atomically(profile_path(), gathered);
  } catch (const Error& error) {
    fmt::print(stderr, "dist preload: {}\n", error.what());
  }
}

}  // namespace dist::preload
