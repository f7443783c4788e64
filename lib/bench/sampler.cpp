#include "bench/sampler.hpp"

#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "base/stopwatch.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::bench {
namespace {

// A sample repeats a short call for this long, which hides the clock and the ranks' uneven start.
constexpr double sample_seconds = 100e-6;
constexpr int longest_batch = 1000;
constexpr int fewest_samples = 5;
constexpr int most_samples = 201;

// Seconds a call.
double time_batch(const Team& team, const Candidate& candidate, int calls) {
  const int together = candidate.keeps_ranks_in_step ? calls : 1;
  double seconds = 0;
  for (int done = 0; done < calls; done += together) {
    team(0);
    const Stopwatch clock;
    for (int call = 0; call < together; ++call) candidate.run();
    seconds += clock.seconds();
  }
  return team(seconds / calls);
}

// Also warms up. The shortest time counts, because the first calls fault pages in and connect.
int find_batch(const Team& team, const Candidate& candidate) {
  constexpr double long_call_seconds = 20e-3;
  constexpr int tries = 3;
  double seconds = time_batch(team, candidate, 1);
  for (int i = 1; i < tries && seconds < long_call_seconds; ++i) {
    seconds = std::min(seconds, time_batch(team, candidate, 1));
  }
  return static_cast<int>(std::clamp<double>(sample_seconds / seconds, 1, longest_batch));
}

}  // namespace

Timing summarize(std::vector<double> seconds) {
  std::sort(seconds.begin(), seconds.end());
  const auto quantile = [&](double share) {
    const double position = share * static_cast<double>(seconds.size() - 1);
    const auto below = static_cast<std::size_t>(position);
    const double above = seconds[std::min(below + 1, seconds.size() - 1)];
    return seconds[below] + (position - static_cast<double>(below)) * (above - seconds[below]);
  };
  return {quantile(0.5), quantile(0.05), quantile(0.95)};
}

Team whole_group(Comm& comm) {
  return [&comm](double mine) { return allreduce(comm, mine, Max{}); };
}

Team pair_with(Comm& comm, int partner) {
  return [&comm, partner](double mine) {
    double theirs = 0;
    comm.send_recv(std::span{&mine, 1}, partner, std::span{&theirs, 1}, partner);
    return std::max(mine, theirs);
  };
}

std::vector<Measurement> measure(const Team& team, std::span<const Candidate> candidates,
                                 double seconds) {
  const Stopwatch clock;
  const std::size_t count = candidates.size();
  std::vector<Measurement> results(count);
  const auto check = [&](std::size_t k) {
    results[k].wrong = std::max(results[k].wrong, candidates[k].count_wrong());
  };

  std::vector<int> batches(count);
  for (std::size_t k = 0; k < count; ++k) {
    candidates[k].prepare(0);
    batches[k] = find_batch(team, candidates[k]);
    check(k);
  }

  std::vector<std::vector<double>> samples(count);
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  Random same_on_all_ranks(1);
  for (int sample = 0; sample < most_samples; ++sample) {
    if (sample >= fewest_samples && team(clock.seconds()) > seconds) break;
    // Shuffled, so that no candidate always finds the caches as one other left them.
    std::shuffle(order.begin(), order.end(), same_on_all_ranks);
    for (const std::size_t k : order) {
      candidates[k].prepare(sample + 1);
      samples[k].push_back(time_batch(team, candidates[k], batches[k]));
      check(k);
    }
  }

  for (std::size_t k = 0; k < count; ++k) {
    results[k].timing = summarize(std::move(samples[k]));
    results[k].wrong = static_cast<std::int64_t>(team(static_cast<double>(results[k].wrong)));
  }
  return results;
}

}  // namespace dist::bench
