#pragma once

#include <vector>

#include "base/partition.hpp"
#include "learn/objectives/problem.hpp"
#include "learn/server/types.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::ps {

// Which server holds each feature, and how values move between its slot and its keys.
//
// A hash of the feature picks the server, so frequent features are spread evenly wherever they lie
// among the indices. A rank's keys are grouped by server, so that a batch's sorted keys fall into
// one run for each. Within a group the most frequent come first, so that the weights that most rows
// use share few cache lines. A shard's slots are ordered likewise, so a run of keys sweeps them.
class Sharding final : public learn::Ranks {
 public:
  // Collective. Renumbers the keys of the examples, which then no longer tell their features.
  Sharding(Comm& comm, Roles roles, learn::Examples& examples);

  std::int64_t keys() const { return first_keys_.back(); }
  Range keys_at(int server) const { return {first_keys_[server], first_keys_[server + 1]}; }
  // By slot. The intercept's is meaningless.
  std::span<const learn::Feature> features() const { return features_; }
  // All slots but the intercept's, in the order of their features.
  std::span<const learn::Key> slots_by_feature() const { return slots_by_feature_; }
  Buffer<std::uint8_t> take_rows_touched() { return std::move(rows_touched_); }

  // Replaces another rank's keys, all of this shard, by their slots.
  void keys_to_slots(int rank, std::span<learn::Key> keys) const;

  // Spent in the calls below, so far.
  double seconds() const { return seconds_; }

  void sum(std::span<double> values) override;
  void max(std::span<double> values) override;
  void fetch(const double* by_slot, int width, double* by_key, int stride) override;
  void fetch(const float* by_slot, int width, float* by_key, int stride) override;
  void accumulate(const double* by_key, int stride, double* by_slot, int width) override;
  void accumulate(const float* by_key, int stride, float* by_slot, int width) override;

 private:
  using Occurrences = Buffer<learn::Occurrence>;

  // The keys of one rank that this shard serves.
  struct Subscription {
    learn::Key first_key = 0;
    Buffer<learn::Key> slots;
  };

  std::vector<Occurrences> assign_keys(Roles roles, learn::Examples& examples);
  void assign_slots(const std::vector<Occurrences>& from_ranks);
  void order_slots_by_use();
  template <class T>
  void fetch_items(const T* by_slot, std::size_t width, T* by_key, std::size_t stride);
  template <class T>
  void accumulate_items(const T* by_key, std::size_t stride, T* by_slot, std::size_t width);

  Comm& comm_;
  std::vector<std::int64_t> first_keys_;  // for each rank as a server, and the end of the last
  Buffer<learn::Feature> features_;
  Buffer<learn::Key> slots_by_feature_;
  Buffer<std::uint8_t> rows_touched_;
  std::vector<Subscription> subscriptions_;  // by rank
  double seconds_ = 0;
};

}  // namespace dist::ps
