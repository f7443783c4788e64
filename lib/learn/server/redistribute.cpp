#include "learn/server/redistribute.hpp"

#include <numeric>

#include "base/machine.hpp"
#include "base/random.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::ps {
namespace {

// A worker's count of rows may be off by this share, and its mean target by this many standard
// deviations. A small gzipped file fails the first test, and a file sorted by label the second.
constexpr double count_slack = 0.1;
constexpr double target_slack = 0.05;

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
  return std::abs(rows - share) <= count_slack * share &&
         std::abs(sum - rows * mean) <= target_slack * rows * deviation;
}

struct RowHead {
  double target;
  double weight;
  std::size_t entries;
};

// Rows on their way, by rank. Large keys mean nothing on another rank, so their features go along.
struct Parcels {
  std::vector<std::vector<RowHead>> heads;
  std::vector<std::vector<learn::Entry>> entries;
  std::vector<std::vector<double>> values;  // of the entries, from a rank that has residues
  std::vector<std::vector<learn::Feature>> large_features;
};

Parcels pack(int ranks, Roles roles, const learn::Examples& examples, std::int64_t first_row) {
  // Rows go round the workers. Each round starts at a random one, because labels that repeat with
  // the period of the round would otherwise stay apart.
  const auto receiver = [&](std::int64_t i) {
    const auto number = static_cast<std::uint64_t>(first_row + i);
    const auto workers = static_cast<std::uint64_t>(roles.workers);
    return roles.first_worker + (number + scramble(number / workers) % workers) % workers;
  };
  Parcels parcels;
  parcels.heads.resize(ranks);
  parcels.entries.resize(ranks);
  parcels.values.resize(ranks);
  parcels.large_features.resize(ranks);
  std::vector<std::size_t> sizes(ranks);
  for (std::int64_t i = 0; i < examples.size(); ++i) sizes[receiver(i)] += examples.row(i).size();
  const bool has_residues = !examples.residues.empty();
  for (int rank = 0; rank < ranks; ++rank) {
    parcels.entries[rank].reserve(sizes[rank]);
    if (has_residues) parcels.values[rank].reserve(sizes[rank]);
  }
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    const auto row = examples.row(i);
    const auto to = receiver(i);
    parcels.heads[to].push_back({examples.targets[i], examples.weight(i), row.size()});
    parcels.entries[to].insert(parcels.entries[to].end(), row.begin(), row.end());
    for (auto k = examples.starts[i]; has_residues && k < examples.starts[i + 1]; ++k) {
      parcels.values[to].push_back(examples.value(k));
    }
    for (const learn::Entry entry : row) {
      if (entry.key < learn::direct_keys) continue;
      parcels.large_features[to].push_back(examples.feature_of(entry.key));
    }
  }
  return parcels;
}

learn::Examples unpack(Parcels parcels, bool has_weights) {
  learn::Examples examples;
  learn::KeyAllocator keys;
  std::size_t total = 0;
  for (const auto& part : parcels.entries) total += part.size();
  examples.entries.reserve(total);
  for (std::size_t rank = 0; rank < parcels.heads.size(); ++rank) {
    const std::vector<learn::Entry> part = std::move(parcels.entries[rank]);
    const learn::Feature* large = parcels.large_features[rank].data();
    const std::vector<double> values = std::move(parcels.values[rank]);
    for (std::size_t k = 0; k < part.size(); ++k) {
      const auto [key, rounded] = part[k];
      examples.add(key < learn::direct_keys ? key : keys.key_of(*large++, examples),
                   values.empty() ? rounded : values[k]);
    }
    for (const RowHead head : parcels.heads[rank]) {
      examples.starts.push_back(examples.starts.back() + static_cast<std::int64_t>(head.entries));
      examples.targets.push_back(head.target);
      if (has_weights) examples.row_weights.push_back(head.weight);
    }
  }
  return examples;
}

}  // namespace

bool redistribute_if_uneven(Comm& comm, Roles roles, learn::Examples& examples) {
  if (allreduce(comm, is_fair_sample(comm, roles, examples) ? 1 : 0, Min{}) == 1) return false;

  const bool has_weights = allreduce(comm, examples.row_weights.empty() ? 0 : 1, Max{}) == 1;
  const std::int64_t first_row = exscan(comm, examples.size(), Sum{}, 0);
  Parcels parcels = agree(comm, [&] {
    require_memory(1.0 * examples.entries.size() * sizeof(learn::Entry) +
                       1.0 * examples.residues.size() * sizeof(double),
                   "redistributing the rows", comm.ranks_on_my_node());
    return pack(comm.size(), roles, examples, first_row);
  });
  examples = {};
  parcels.heads = all_to_all(comm, std::move(parcels.heads));
  parcels.entries = all_to_all(comm, std::move(parcels.entries));
  parcels.values = all_to_all(comm, std::move(parcels.values));
  parcels.large_features = all_to_all(comm, std::move(parcels.large_features));
  examples = agree(comm, [&] { return unpack(std::move(parcels), has_weights); });
  return true;
}

}  // namespace dist::ps
