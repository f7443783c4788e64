#include "markov/solve/linear/system.hpp"

#include <numeric>

#include "markov/graph/exchange.hpp"
#include "parallel/collective/all_to_all.hpp"

namespace dist::linear {

void System::reserve(std::size_t row_count, std::size_t entry_count) {
  first_entry.reserve(row_count + 1);
  leak.reserve(row_count);
  column.reserve(entry_count);
  weight.reserve(entry_count);
}

System transposed(Comm& comm, const System& system) {
  struct Entry {
    Index row, column;
    double weight;
  };
  const graph::Halo blocks(comm, system.rows(), {}, false);
  const auto first = static_cast<Index>(blocks.own().begin);
  System result{.leak = system.leak};
  std::vector<std::vector<Entry>> outgoing(comm.size());
  for (Index row = 0; row < system.rows(); ++row) {
    for (const Index k : system.entries_of(row)) {
      if (system.column[k] == first + row) continue;
      result.leak[row] += system.weight[k];
      outgoing[blocks.owner(system.column[k])].push_back(
          {system.column[k], first + row, system.weight[k]});
    }
  }
  const auto incoming = all_to_all(comm, std::move(outgoing));

  result.first_entry.assign(system.rows() + std::size_t{2}, 0);
  for (const std::vector<Entry>& entries : incoming) {
    for (const Entry& entry : entries) ++result.first_entry[entry.row - first + 2];
  }
  std::partial_sum(result.first_entry.begin(), result.first_entry.end(),
                   result.first_entry.begin());
  result.column.resize(result.first_entry.back());
  result.weight.resize(result.first_entry.back());
  for (const std::vector<Entry>& entries : incoming) {
    for (const Entry& entry : entries) {
      const Index k = result.first_entry[entry.row - first + 1]++;
      result.column[k] = entry.column;
      result.weight[k] = entry.weight;
      result.leak[entry.row - first] -= entry.weight;
    }
  }
  result.first_entry.pop_back();
  return result;
}

System gathered(Comm& comm, const System& system) {
  Scratch<Index> lengths(system.rows());
  for (Index row = 0; row < system.rows(); ++row) lengths[row] = system.entries_of(row).size();
  System all{.column = allgather_joined(comm, system.column),
             .weight = allgather_joined(comm, system.weight),
             .leak = allgather_joined(comm, system.leak)};
  for (const Index length : allgather_joined(comm, lengths)) {
    all.first_entry.push_back(all.first_entry.back() + length);
  }
  return all;
}

System reordered(graph::Group& group, const System& system, std::span<const Index> order) {
  graph::Exchange exchange(group, system.rows(), system.column);
  const graph::Halo& halo = exchange.halo();
  Scratch<double> number(halo.slots().count);  // the exchange moves floating-point values
  for (Index at = 0; at < system.rows(); ++at) {
    number[halo.slots().first_own + order[at]] = static_cast<double>(halo.own().begin + at);
  }
  exchange.share(number);

  System result;
  result.reserve(system.rows(), system.entries());
  for (const Index row : order) {
    for (const Index k : system.entries_of(row)) result.add(system.column[k], system.weight[k]);
    result.end_row(system.leak[row]);
  }
  halo.to_slots(result.column);
  for (Index& column : result.column) column = static_cast<Index>(number[column]);
  return result;
}

}  // namespace dist::linear
