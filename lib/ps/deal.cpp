#include "ps/deal.hpp"

#include <numeric>

#include "collective/collective.hpp"
#include "core/machine.hpp"
#include "core/random.hpp"

namespace dist::ps {
namespace {

// A file sorted by label fails the second test, and a small gzipped one the first.
bool is_fair_sample(Comm& comm, Roles roles, const learn::Examples& examples) {
  const auto rows = static_cast<double>(examples.size());
  const double sum = std::reduce(examples.targets.begin(), examples.targets.end());
  const double all_rows = allreduce(comm, rows, Sum{});
  const double mean = allreduce(comm, sum, Sum{}) / all_rows;
  double squares = 0;
  for (const double target : examples.targets) squares += (target - mean) * (target - mean);
  const double deviation = std::sqrt(allreduce(comm, squares, Sum{}) / all_rows);

  if (!roles.works(comm.rank())) return rows == 0;
  const double share = all_rows / roles.workers;
  return std::abs(rows - share) <= 0.1 * share &&
         std::abs(sum - rows * mean) <= 0.05 * rows * deviation;
}

}  // namespace

bool deal_if_uneven(Comm& comm, Roles roles, learn::Examples& examples) {
  if (allreduce(comm, is_fair_sample(comm, roles, examples) ? 1 : 0, Min{}) == 1) return false;

  agree(comm, [&] {
    require_memory(1.0 * examples.entries.size() * sizeof(learn::Entry), "dealing the rows out",
                   comm.ranks_on_my_node());
  });
  std::int64_t first = examples.size();
  exscan(comm, std::span{&first, 1}, Sum{}, 0);
  // Each turn of the table starts with another worker, since labels may repeat with any period.
  const auto receiver = [&](std::int64_t i) {
    const auto number = static_cast<std::uint64_t>(first + i);
    const auto workers = static_cast<std::uint64_t>(roles.workers);
    return roles.first_worker + (number + scramble(number / workers) % workers) % workers;
  };

  struct RowHead {
    double target;
    std::size_t entries;
  };
  std::vector<std::vector<RowHead>> heads(comm.size());
  std::vector<std::vector<learn::Entry>> entries(comm.size());
  std::vector<std::size_t> sizes(comm.size());
  for (std::int64_t i = 0; i < examples.size(); ++i) sizes[receiver(i)] += examples.row(i).size();
  for (int rank = 0; rank < comm.size(); ++rank) entries[rank].reserve(sizes[rank]);
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    const auto row = examples.row(i);
    const auto to = receiver(i);
    heads[to].push_back({examples.targets[i], row.size()});
    entries[to].insert(entries[to].end(), row.begin(), row.end());
  }
  examples = {};
  heads = all_to_all(comm, std::move(heads));
  entries = all_to_all(comm, std::move(entries));

  std::size_t total = 0;
  for (const auto& part : entries) total += part.size();
  examples.entries.reserve(total);
  for (int rank = 0; rank < comm.size(); ++rank) {
    const std::vector<learn::Entry> part = std::move(entries[rank]);
    examples.entries.insert(examples.entries.end(), part.begin(), part.end());
    for (const RowHead head : heads[rank]) {
      examples.starts.push_back(examples.starts.back() + static_cast<std::int64_t>(head.entries));
      examples.targets.push_back(head.target);
    }
  }
  return true;
}

}  // namespace dist::ps
