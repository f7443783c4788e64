#include <set>
#include <stdexcept>
#include <vector>

#include "learn/server/cluster.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

namespace dist::ps {
namespace {

TEST_CASE("on random schedules the gate holds just the workers that are too far ahead") {
  const int workers = GENERATE(1, 2, 5, 13);
  const Clock staleness = GENERATE(0, 1, 4);
  for (int seed = 0; seed < 20; ++seed) {
    CAPTURE(workers, staleness, seed);
    Random random(seed);
    std::vector<Clock> done(workers);
    std::vector<Clock> quota(workers);
    for (Clock& clocks : quota) clocks = random.below(30);
    std::set<int> present;
    for (int worker = 0; worker < workers; ++worker) present.insert(worker);

    Gate gate(workers, staleness);
    int wrong = 0;
    for (int step = 0; step < 100'000 && !present.empty(); ++step) {
      // Low ranks get more turns, so that they run into the bound.
      const auto pick = random.below(1 + random.below(std::ssize(present)));
      const int worker = *std::next(present.begin(), pick);
      Clock behind = 0;
      for (const int other : present) behind = std::max(behind, done[worker] - done[other]);
      wrong += gate.admits(done[worker]) != (behind <= staleness);
      wrong += gate.lag(worker, done[worker]) != behind;
      if (done[worker] == quota[worker]) {
        gate.leave(worker);
        present.erase(worker);
      } else if (gate.admits(done[worker])) {
        gate.advance(worker);
        ++done[worker];
      }
    }
    CHECK(wrong == 0);
    CHECK(gate.all_left());
  }
}

// Every update adds 1 to the key of its worker, so a read shows whose updates it includes.
class Counter final : public learn::Optimizer {
 public:
  Counter(learn::Key own_key, Clock failing_clock)
      : own_key_(own_key), failing_clock_(failing_clock) {}

  int width() const override { return 1; }
  void compute(const learn::Batch& batch, std::span<const float> table,
               std::span<float> update) override {
    if (clock_ == failing_clock_) throw std::runtime_error("worker failed");
    for (std::size_t i = 0; i < batch.keys.size(); ++i) {
      const learn::Key key = batch.keys[i];
      update[i] = key == own_key_ ? 1 : 0;
      const Clock missing = clock_ - static_cast<Clock>(table[key]);
      if (key == own_key_) {
        own_missing += std::abs(missing);
      } else if (key != learn::intercept_key) {
        most_missing = std::max(most_missing, missing);
        most_ahead = std::max(most_ahead, -missing);
      }
    }
    ++clock_;
  }
  void apply(learn::Side /*side*/, std::span<const learn::Key> keys, std::span<const float> update,
             std::span<float> table) const override {
    for (std::size_t i = 0; i < keys.size(); ++i) table[keys[i]] += update[i];
  }
  void start(std::span<const double> /*weights*/, std::span<float> /*table*/) override {}
  learn::Assessment end_round(std::span<float> /*table*/, std::span<double> /*weights*/) override {
    return {};
  }

  Clock own_missing = 0;
  Clock most_missing = 0;
  Clock most_ahead = 0;

 private:
  learn::Key own_key_;
  Clock failing_clock_;
  Clock clock_ = 0;
};

struct Seen {
  Counter counter;
  WorkerTally tally;
  std::vector<float> by_worker;  // the table at the end
};

Seen count_updates(Comm& comm, const Options& options, std::int64_t updates,
                   Clock failing_clock = -1) {
  const Roles roles(comm.size(), options.servers);
  learn::Examples examples;
  for (learn::Key key = 0; key < 1U * roles.workers; ++key) examples.entries.push_back({key, 1});
  examples.end_row(0);
  Sharding sharding(comm, roles, examples);
  learn::Batches batches(examples, sharding.keys(), 1, Random(1));

  const int worker = std::max(comm.rank() - roles.first_worker, 0);
  Seen seen{Counter(examples.entries[worker].key, failing_clock)};
  Cluster cluster(comm, options, sharding, 1, seen.counter, batches);
  std::ranges::fill(cluster.shard(), 0.0F);
  cluster.run_stretch(updates, seen.tally);
  std::vector<float> by_key(sharding.keys());
  sharding.fetch(cluster.shard().data(), 1, by_key.data(), 1);
  for (const learn::Entry entry : examples.entries) seen.by_worker.push_back(by_key[entry.key]);
  return seen;
}

TEST_CASE("a read has all of the reader's updates, and the others' up to the bound") {
  const auto [ranks, servers] = GENERATE(table<int, int>(
      {{1, 0}, {1, 1}, {2, 0}, {2, 1}, {3, 0}, {5, 1}, {6, 0}, {7, 3}, {8, 0}, {13, 2}}));
  const Clock staleness = GENERATE(as<Clock>{}, 0, 1, 3, unbounded);
  const std::uint64_t seed = GENERATE(1, 2);
  CAPTURE(ranks, servers, staleness, seed);
  const Roles roles(ranks, servers);
  const Options options{
      .staleness = staleness, .servers = servers, .straggler = {0.1, 5e-4}, .seed = seed};
  const int clocks = 12;
  const auto results = run_ranks(
      ranks, [&](Comm& comm) { return count_updates(comm, options, clocks * roles.workers); },
      {.strict = true, .delay_seed = seed});

  for (const Seen& seen : results) {
    CHECK(seen.by_worker == std::vector<float>(roles.workers, clocks));
    CHECK(seen.counter.own_missing == 0);
    if (staleness == 0) CHECK(seen.counter.most_ahead == 0);
    Clock reported = longest_stretch - 1;
    while (reported > 0 && seen.tally.reads_by_staleness[reported] == 0) --reported;
    CHECK(seen.counter.most_missing <= reported);
    CHECK(reported <= staleness);
  }
}

TEST_CASE("workers with fewer clocks, or none, hold nobody back") {
  const int updates = GENERATE(0, 2, 7);
  const Clock staleness = GENERATE(0, 2);
  const auto results = run_ranks(
      5, [&](Comm& comm) { return count_updates(comm, {.staleness = staleness}, updates); },
      {.strict = true, .delay_seed = 4});
  for (int worker = 0; worker < 5; ++worker) {
    CHECK(static_cast<int>(results[0].by_worker[worker]) == (updates + 4 - worker) / 5);
  }
}

TEST_CASE("a worker that fails releases the servers and the held workers") {
  const int servers = GENERATE(0, 1);
  const auto run = [&](Comm& comm) {
    count_updates(comm, {.staleness = 1, .servers = servers}, 100, comm.rank() == 2 ? 3 : -1);
  };
  CHECK_THROWS_WITH(run_ranks(4, run), "worker failed");
}

}  // namespace
}  // namespace dist::ps
