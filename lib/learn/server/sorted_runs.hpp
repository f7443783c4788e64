#pragma once

// The parts of a distributed sample sort.

#include <algorithm>
#include <span>
#include <vector>

#include "parallel/collective/all_to_all.hpp"
#include "parallel/collective/allgather.hpp"

namespace dist::ps {

// Calls visit(run, position) for every item of some ascending runs, in ascending order of
// key(item).
template <class Run, class KeyOf, class Visit>
void merge_runs(const std::vector<Run>& runs, KeyOf key_of, Visit visit) {
  struct Head {
    decltype(key_of(runs[0][0])) key;
    std::size_t run;
    std::size_t position;
  };
  std::vector<Head> heap;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    if (!runs[run].empty()) heap.push_back({key_of(runs[run][0]), run, 0});
  }
  std::ranges::sort(heap, {}, &Head::key);
  while (!heap.empty()) {
    Head top = heap[0];
    visit(top.run, top.position);
    if (++top.position < runs[top.run].size()) {
      top.key = key_of(runs[top.run][top.position]);
    } else {
      top = heap.back();
      heap.pop_back();
      if (heap.empty()) return;
    }
    // One sift down, where std::priority_queue would take a pop and a push.
    std::size_t at = 0;
    for (std::size_t child = 1; child < heap.size(); at = child, child = 2 * at + 1) {
      if (child + 1 < heap.size() && heap[child + 1].key < heap[child].key) ++child;
      if (top.key <= heap[child].key) break;
      heap[at] = heap[child];
    }
    heap[at] = top;
  }
}

// Collective. Values that cut the ranks' ascending items into about equal ranges: rank r gets
// those from splitters[r - 1] up to, and not including, splitters[r].
template <class T>
std::vector<T> choose_splitters(Comm& comm, std::span<const T> sorted) {
  constexpr std::size_t samples_of_a_rank = 64;
  const std::size_t ranks = comm.size();
  std::vector<T> samples;
  for (std::size_t i = 0; i < samples_of_a_rank && !sorted.empty(); ++i) {
    // Each rank samples other quantiles, as the ranks' items are often spread alike.
    samples.push_back(
        sorted[sorted.size() * (i * ranks + comm.rank()) / (samples_of_a_rank * ranks)]);
  }
  samples = allgather_joined(comm, samples);
  std::ranges::sort(samples);
  std::vector<T> splitters(ranks - 1);
  for (std::size_t r = 1; r < ranks && !samples.empty(); ++r) {
    splitters[r - 1] = samples[samples.size() * r / ranks];
  }
  return splitters;
}

// Where each rank's range starts among ascending items, and where the last ends.
template <class T>
std::vector<std::size_t> cut_at(std::span<const T> sorted, const std::vector<T>& splitters) {
  std::vector<std::size_t> cuts{0};
  for (const T splitter : splitters) {
    cuts.push_back(std::ranges::lower_bound(sorted, splitter) - sorted.begin());
  }
  cuts.push_back(sorted.size());
  return cuts;
}

// Collective. Sends each rank its range, of `width` items for each that was cut.
template <class T>
std::vector<std::vector<T>> send_ranges(Comm& comm, std::span<const T> items,
                                        const std::vector<std::size_t>& cuts,
                                        std::size_t width = 1) {
  std::vector<std::vector<T>> outgoing;
  outgoing.reserve(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    outgoing.emplace_back(items.begin() + cuts[rank] * width,
                          items.begin() + cuts[rank + 1] * width);
  }
  return all_to_all(comm, std::move(outgoing));
}

}  // namespace dist::ps
