#include "markov/solve/linear/system.hpp"

#include <numeric>

#include "base/machine.hpp"
#include "parallel/collective/all_to_all.hpp"
#include "parallel/layout/layout.hpp"

namespace dist::linear {

void System::reserve(std::size_t row_count, std::size_t entry_count) {
  first_entry.reserve(row_count + 1);
  leak.reserve(row_count);
  column.reserve(entry_count);
  weight.reserve(entry_count);
}

System system_of(const markov::Block& block, std::span<const double> shares, double discount,
                 double leak, double negligible) {
  System system;
  system.reserve(block.states(), std::min<std::size_t>(block.transitions(), 8L * block.states()));
  Scratch<Index> entry_of_slot(block.slots.count, -1);
  for (const Index state : block.all_states()) {
    const Index first_entry = system.entries();
    for (const Index row : block.rows_of(state)) {
      if (shares[row] <= negligible) continue;
      block.for_each_transition(row, [&](Index slot, double chance) {
        const double weight = discount * shares[row] * chance;
        if (weight == 0 || slot == block.slot_of(state)) return;
        Index& entry = entry_of_slot[slot];
        if (entry >= first_entry) {
          system.weight[entry] += weight;
        } else {
          entry = system.entries();
          system.add(block.state_at(slot), weight);
        }
      });
    }
    system.end_row((1 - discount) + leak);
  }
  return system;
}

System transposed(Comm& comm, const System& system) {
  struct Entry {
    Index row, column;
    double weight;
  };
  const Blocks blocks(comm, system.rows());
  const auto first = blocks.first(comm.rank());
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

System gathered_at_root(Comm& comm, const System& system) {
  Scratch<Index> lengths(system.rows());
  for (Index row = 0; row < system.rows(); ++row) lengths[row] = system.entries_of(row).size();
  lengths = gather_joined(comm, lengths);
  System all{.column = gather_joined(comm, system.column),
             .weight = gather_joined(comm, system.weight),
             .leak = gather_joined(comm, system.leak)};
  all.first_entry.resize(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), all.first_entry.begin() + 1);
  return all;
}

bool fits_first_rank(Group& group, const System& system) {
  constexpr double bytes_an_item = 32, surely_fits = 1e6;
  const double size = group.sum(static_cast<double>(system.rows()) + system.entries());
  if (size <= surely_fits) return true;
  const bool is_short =
      group.comm().rank() == 0 && bytes_an_item * size > static_cast<double>(available_memory());
  return size <= max_index && !group.any(is_short);
}

System reordered(Group& group, const System& system, std::span<const Index> order) {
  Layout layout(group, system.rows(), system.column);
  Scratch<Index> number(layout.slots().count);
  for (Index at = 0; at < system.rows(); ++at) {
    number[layout.slots().first_own + order[at]] = static_cast<Index>(layout.own().begin + at);
  }
  layout.share(number);

  System result;
  result.reserve(system.rows(), system.entries());
  for (const Index row : order) {
    for (const Index k : system.entries_of(row)) result.add(system.column[k], system.weight[k]);
    result.end_row(system.leak[row]);
  }
  layout.to_slots(result.column);
  for (Index& column : result.column) column = number[column];
  return result;
}

}  // namespace dist::linear
