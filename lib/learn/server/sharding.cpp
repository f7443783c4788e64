#include "learn/server/sharding.hpp"

#include <array>
#include <bit>
#include <numeric>

#include "base/random.hpp"
#include "base/stopwatch.hpp"
#include "learn/objectives/kernels.hpp"
#include "learn/server/sorted_runs.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::ps {
namespace {

// Keys are ordered by how many bits their count of rows has.
constexpr std::size_t frequency_tiers = std::bit_width(learn::most_counted_rows);
// Values go between two ranks in messages of about this size, which stay in the cache.
constexpr std::size_t message_bytes = 256 << 10;

// Trades `out_count` items of `width` for `in_count`, in several messages. pack(i, place) writes
// item i, and unpack(i, place) reads it.
template <class T, class Width, class Pack, class Unpack>
void trade(Comm& comm, int step, Width width, std::size_t out_count, Pack pack,
           std::size_t in_count, Unpack unpack) {
  const std::size_t most = std::max<std::size_t>(message_bytes / sizeof(T) / width, 1);
  Scratch<T> out(std::min(out_count, most) * width);
  Scratch<T> in(std::min(in_count, most) * width);
  for (std::size_t first = 0; first < std::max(out_count, in_count); first += most) {
    const std::size_t sent = std::min(std::max(out_count, first) - first, most);
    const std::size_t received = std::min(std::max(in_count, first) - first, most);
    for (std::size_t i = 0; i < sent; ++i) pack(first + i, &out[i * width]);
    if (step == 0) {
      std::swap(in, out);
    } else {
      const auto peer = [&](std::size_t count, int offset) {
        return count > 0 ? std::optional{comm.rank_around(offset)} : std::nullopt;
      };
      comm.send_recv(std::span(out).first(sent * width), peer(sent, step),
                     std::span(in).first(received * width), peer(received, -step), Tag::collective);
    }
    for (std::size_t i = 0; i < received; ++i) unpack(first + i, &in[i * width]);
  }
}

}  // namespace

Sharding::Sharding(Comm& comm, Roles roles, learn::Examples& examples) : comm_(comm) {
  const std::vector<Occurrences> from_ranks =
      all_to_all(comm, agree(comm, [&] { return assign_keys(roles, examples); }));
  agree(comm, [&] {
    assign_slots(from_ranks);
    order_slots_by_use();
  });
}

// Returns each server's features, ascending, with their new keys.
std::vector<Sharding::Occurrences> Sharding::assign_keys(Roles roles, learn::Examples& examples) {
  const Occurrences found = compact_keys(examples);
  const auto group_of = [&](const learn::Occurrence& one) {
    const std::size_t server = (scramble(one.feature) >> 32) * roles.servers >> 32;
    return (server + 1) * frequency_tiers - std::bit_width(one.rows);
  };
  std::vector<learn::Key> next_key(comm_.size() * frequency_tiers);
  std::size_t old_keys = 0;
  for (const learn::Occurrence& one : found) {
    ++next_key[group_of(one)];
    old_keys = std::max(old_keys, std::size_t{one.key} + 1);
  }
  learn::Key keys = 1;  // the intercept has the first
  std::vector<Occurrences> by_server(comm_.size());
  first_keys_ = {0};
  for (int server = 0; server < comm_.size(); ++server) {
    for (learn::Key& next :
         std::span(next_key).subspan(server * frequency_tiers, frequency_tiers)) {
      keys += std::exchange(next, keys);
    }
    by_server[server].reserve(keys - first_keys_.back());
    first_keys_.push_back(keys);
  }

  Buffer<learn::Key> new_keys(old_keys);
  for (const learn::Occurrence& one : found) {
    const std::size_t group = group_of(one);
    new_keys[one.key] = next_key[group]++;
    by_server[group / frequency_tiers].push_back({one.feature, new_keys[one.key], one.rows});
  }
  for (learn::Entry& entry : examples.entries) entry.key = new_keys[entry.key];
  return by_server;
}

void Sharding::assign_slots(const std::vector<Occurrences>& from_ranks) {
  const std::size_t intercepts = comm_.rank() == 0 ? 1 : 0;
  std::size_t most_slots = intercepts;
  for (const Occurrences& wanted : from_ranks) {
    Subscription& subscription = subscriptions_.emplace_back();
    subscription.slots.resize(intercepts + wanted.size());
    if (intercepts > 0) {
      subscription.slots[0] = 0;
    } else if (!wanted.empty()) {
      subscription.first_key = std::ranges::min(wanted, {}, &learn::Occurrence::key).key;
    }
    most_slots += wanted.size();
  }
  features_.reserve(most_slots);
  rows_touched_.reserve(most_slots);
  features_.assign(intercepts, 0);
  rows_touched_.assign(intercepts, learn::most_counted_rows);
  merge_runs(
      from_ranks, [](const learn::Occurrence& one) { return one.feature; },
      [&](std::size_t rank, std::size_t at) {
        const learn::Occurrence& one = from_ranks[rank][at];
        if (features_.size() == intercepts || features_.back() != one.feature) {
          features_.push_back(one.feature);
          rows_touched_.push_back(0);
        }
        rows_touched_.back() = std::min(rows_touched_.back() + one.rows, learn::most_counted_rows);
        Subscription& subscription = subscriptions_[rank];
        subscription.slots[one.key - subscription.first_key] = features_.size() - 1;
      });
  if (features_.size() > std::numeric_limits<std::int32_t>::max()) {
    throw InputError("", "a shard has over 2 billion features", "use more servers");
  }
}

// A stable counting sort of the slots, which have been in the order of their features.
void Sharding::order_slots_by_use() {
  const learn::Key intercepts = comm_.rank() == 0 ? 1 : 0;
  const auto tier_of = [&](std::size_t slot) {
    return frequency_tiers - std::bit_width(rows_touched_[slot]);
  };
  std::array<learn::Key, frequency_tiers> next{};
  for (std::size_t slot = 0; slot < features_.size(); ++slot) ++next[tier_of(slot)];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), learn::Key{0});
  slots_by_feature_.resize(features_.size());
  Buffer<learn::Feature> features(features_.size());
  Buffer<std::uint8_t> rows_touched(features_.size());
  for (std::size_t old = 0; old < features_.size(); ++old) {
    const learn::Key slot = slots_by_feature_[old] = next[tier_of(old)]++;
    features[slot] = features_[old];
    rows_touched[slot] = rows_touched_[old];
  }
  features_ = std::move(features);
  rows_touched_ = std::move(rows_touched);
  for (Subscription& subscription : subscriptions_) {
    for (learn::Key& slot : subscription.slots) slot = slots_by_feature_[slot];
  }
  slots_by_feature_.erase(slots_by_feature_.begin(), slots_by_feature_.begin() + intercepts);
}

void Sharding::keys_to_slots(int rank, std::span<learn::Key> keys) const {
  const learn::Key* const slots = subscriptions_[rank].slots.data();
  const learn::Key first_key = subscriptions_[rank].first_key;
  for (learn::Key& key : keys) key = slots[key - first_key];
}

void Sharding::sum(std::span<double> values) {
  const Stopwatch clock;
  allreduce(comm_, values, Sum{});
  seconds_ += clock.seconds();
}

void Sharding::max(std::span<double> values) {
  const Stopwatch clock;
  allreduce(comm_, values, Max{});
  seconds_ += clock.seconds();
}

template <class T>
void Sharding::fetch_items(const T* by_slot, std::size_t width, T* by_key, std::size_t stride) {
  const Stopwatch clock;
  learn::with_outputs(width, [&](auto items) {
    for (int step = 0; step < comm_.size(); ++step) {
      const std::span slots = std::as_const(subscriptions_[comm_.rank_around(step)].slots);
      const Range keys = keys_at(comm_.rank_around(-step));
      trade<T>(
          comm_, step, items, slots.size(),
          [&](std::size_t i, T* out) { std::copy_n(by_slot + slots[i] * items, +items, out); },
          keys.size(),
          [&](std::size_t i, T* in) {
            std::copy_n(in, +items, by_key + (keys.begin + i) * stride);
          });
    }
  });
  seconds_ += clock.seconds();
}

// The ranks' parts are added in a fixed order, so that runs repeat.
template <class T>
void Sharding::accumulate_items(const T* by_key, std::size_t stride, T* by_slot,
                                std::size_t width) {
  const Stopwatch clock;
  std::fill_n(by_slot, features_.size() * width, T{0});
  learn::with_outputs(width, [&](auto items) {
    for (int step = 0; step < comm_.size(); ++step) {
      const Range keys = keys_at(comm_.rank_around(step));
      const std::span slots = std::as_const(subscriptions_[comm_.rank_around(-step)].slots);
      trade<T>(
          comm_, step, items, keys.size(),
          [&](std::size_t i, T* out) {
            std::copy_n(by_key + (keys.begin + i) * stride, +items, out);
          },
          slots.size(),
          [&](std::size_t i, T* in) {
            for (std::size_t k = 0; k < items; ++k) by_slot[slots[i] * items + k] += in[k];
          });
    }
  });
  seconds_ += clock.seconds();
}

void Sharding::fetch(const double* by_slot, int width, double* by_key, int stride) {
  fetch_items(by_slot, width, by_key, stride);
}
void Sharding::fetch(const float* by_slot, int width, float* by_key, int stride) {
  fetch_items(by_slot, width, by_key, stride);
}
void Sharding::accumulate(const double* by_key, int stride, double* by_slot, int width) {
  accumulate_items(by_key, stride, by_slot, width);
}
void Sharding::accumulate(const float* by_key, int stride, float* by_slot, int width) {
  accumulate_items(by_key, stride, by_slot, width);
}

}  // namespace dist::ps
