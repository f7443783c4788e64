#pragma once

#include <algorithm>
#include <span>

#include "markov/graph/partition.hpp"
#include "parallel/collective/all_to_all.hpp"

namespace dist::markov {

// Carries a model, and what belongs to its states and rows, between its given blocks and those of a
// partition. All that carries is collective.
class Migration {
 public:
  Migration(Comm& comm, const Model& given, Partition partition);

  // The new block, with these payoffs for the given one's rows.
  Model model_of(const Model& given, std::span<const double> payoffs);
  Array<double> rows_to_new(std::span<const double> by_row) const;

  // For one item a state, stage after stage.
  template <class T>
  std::vector<T> to_new(const std::vector<T>& items, std::int64_t stages) const {
    return carry_stages(items, stages, given_side_, new_side_);
  }
  template <class T>
  std::vector<T> to_given(const std::vector<T>& items, std::int64_t stages) const {
    return carry_stages(items, stages, new_side_, given_side_);
  }

  Index given_number(Index state) const { return partition_.order[state]; }

 private:
  // A block's states in the order in which they travel, for each rank that has them on the other
  // side.
  using Side = std::vector<std::vector<Index>>;

  // `from_first` and `to_first` give the first item of each state, and of one past the last.
  template <class T, class From, class To>
  void carry(std::span<const T> items, const Side& from, const From& from_first, const Side& to,
             const To& to_first, std::span<T> carried) const {
    std::vector<Array<T>> parcels(from.size());
    for (std::size_t rank = 0; rank < from.size(); ++rank) {
      std::size_t count = 0;
      for (const Index state : from[rank]) count += from_first(state + 1) - from_first(state);
      parcels[rank].resize(count);
      T* out = parcels[rank].data();
      for (const Index state : from[rank]) {
        for (Index k = from_first(state), end = from_first(state + 1); k < end; ++k)
          *out++ = items[k];
      }
    }
    parcels = all_to_all(comm_, std::move(parcels));
    for (std::size_t rank = 0; rank < to.size(); ++rank) {
      const T* in = parcels[rank].data();
      for (const Index state : to[rank]) {
        for (Index k = to_first(state), end = to_first(state + 1); k < end; ++k) carried[k] = *in++;
      }
    }
  }

  template <class T>
  std::vector<T> carry_stages(const std::vector<T>& items, std::int64_t stages, const Side& from,
                              const Side& to) const {
    const std::size_t sent = states_of(from), received = states_of(to);
    std::vector<T> carried(stages * received);
    for (std::int64_t stage = 0; stage < stages; ++stage) {
      carry(std::span{items}.subspan(stage * sent, sent), from, std::identity{}, to,
            std::identity{}, std::span{carried}.subspan(stage * received, received));
    }
    return carried;
  }
  template <class T>
  Array<T> by_offsets(std::span<const T> items, std::span<const Index> given_first,
                      std::span<const Index> new_first) const;
  Array<Index> offsets_to_new(std::span<const Index> first, std::span<const Index> given_owners,
                              std::span<const Index> new_owners) const;
  static std::size_t states_of(const Side& side);

  Comm& comm_;
  Partition partition_;
  Side given_side_, new_side_;
  Array<Index> given_first_row_, new_first_row_;
};

}  // namespace dist::markov
