#include "markov/transform/migration.hpp"

#include <numeric>

namespace dist::markov {
namespace {

// For each state, and one past the last.
Array<Index> first_transitions(const Model& model) {
  Array<Index> first(model.first_row.size());
  std::ranges::transform(model.first_row, first.begin(),
                         [&](Index row) { return model.first_transition[row]; });
  return first;
}

void sort_rows(Model& model) {
  std::vector<std::pair<Index, double>> entries;
  for (Index row = 0; row < model.rows(); ++row) {
    entries.clear();
    for (const Index k : model.transitions_of(row))
      entries.emplace_back(model.next_state[k], model.probability[k]);
    std::ranges::sort(entries, {}, &std::pair<Index, double>::first);
    for (Index k = model.first_transition[row]; const auto& [next, chance] : entries) {
      model.next_state[k] = next;
      model.probability[k++] = chance;
    }
  }
}

}  // namespace

Migration::Migration(Comm& comm, const Model& given, Partition partition)
    : comm_(comm),
      partition_(std::move(partition)),
      given_side_(comm.size()),
      new_side_(comm.size()),
      given_first_row_(given.first_row) {
  const std::vector<Index> given_first = allgather(comm, given.first_state);
  const std::vector<Index>& first = partition_.first_state;
  for (int rank = 0; rank < comm.size(); ++rank) {
    for (Index state = first[rank]; state < first[rank + 1]; ++state) {
      const Index number = given_number(state);
      if (given.block().contains(number)) given_side_[rank].push_back(number - given.first_state);
      if (rank != comm.rank()) continue;
      const auto owner = std::ranges::upper_bound(given_first, number) - given_first.begin() - 1;
      new_side_[owner].push_back(state - first[rank]);
    }
  }
}

std::size_t Migration::states_of(const Side& side) {
  std::size_t count = 0;
  for (const std::vector<Index>& states : side) count += states.size();
  return count;
}

template <class T>
Array<T> Migration::by_offsets(std::span<const T> items, std::span<const Index> given_first,
                               std::span<const Index> new_first) const {
  Array<T> carried(new_first.back());
  carry<T>(
      items, given_side_, [&](Index state) { return given_first[state]; }, new_side_,
      [&](Index state) { return new_first[state]; }, carried);
  return carried;
}

// `first` has an offset for each row or state, and the other two say which of them each state has.
Array<Index> Migration::offsets_to_new(std::span<const Index> first,
                                       std::span<const Index> given_owners,
                                       std::span<const Index> new_owners) const {
  Array<Index> lengths(first.size());
  std::adjacent_difference(first.begin(), first.end(), lengths.begin());
  Array<Index> offsets = by_offsets<Index>(std::span{lengths}.subspan(1), given_owners, new_owners);
  offsets.push_back(0);
  std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), 0);
  return offsets;
}

Array<double> Migration::rows_to_new(std::span<const double> by_row) const {
  return by_offsets(by_row, given_first_row_, new_first_row_);
}

Model Migration::model_of(const Model& given, std::span<const double> payoffs) {
  Array<Index> each(std::max(states_of(given_side_), states_of(new_side_)) + 1);
  std::iota(each.begin(), each.end(), 0);
  new_first_row_ =
      offsets_to_new(given.first_row, each, std::span{each}.first(states_of(new_side_) + 1));
  Model model{
      .total_states = given.total_states,
      .first_state = partition_.first_state[comm_.rank()],
      .first_row = new_first_row_,
      .first_transition = offsets_to_new(given.first_transition, given.first_row, new_first_row_),
      .action = by_offsets<Index>(given.action, given.first_row, new_first_row_),
      .payoff = rows_to_new(payoffs),
      .is_validated = true};
  const Array<Index> from = first_transitions(given), to = first_transitions(model);
  model.next_state = by_offsets<Index>(given.next_state, from, to);
  model.probability = by_offsets<double>(given.probability, from, to);

  Array<Index> number(given.total_states);
  for (Index state = 0; state < given.total_states; ++state) number[given_number(state)] = state;
  for (Index& next : model.next_state) next = number[next];
  sort_rows(model);
  return model;
}

}  // namespace dist::markov
