#include "bench/collectives.hpp"

#include <algorithm>

#include "base/buffer.hpp"
#include "base/strings.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::bench {
namespace {

template <class Algorithm>
struct Named {
  std::string_view name;
  Algorithm algorithm;
};

constexpr auto broadcasts = std::to_array<Named<Broadcast>>({
    {"linear", Broadcast::linear},
    {"binomial", Broadcast::binomial},
    {"scatter-allgather", Broadcast::scatter_allgather},
});
constexpr auto allgathers = std::to_array<Named<Allgather>>({
    {"recursive-doubling", Allgather::recursive_doubling},
    {"bruck", Allgather::bruck},
    {"ring", Allgather::ring},
});
constexpr auto scans = std::to_array<Named<Scan>>({
    {"doubling", Scan::doubling},
    {"hypercube", Scan::hypercube},
});

auto named(const auto& table, std::string_view name) {
  for (const auto& entry : table) {
    if (replaced(entry.name, '_', "-") == name) return entry.algorithm;
  }
  return decltype(table[0].algorithm)::automatic;
}

std::vector<std::string> names_in(const auto& table) {
  std::vector<std::string> names;
  names.reserve(table.size());
  for (const auto& entry : table) names.push_back(replaced(entry.name, '_', "-"));
  return names;
}

std::vector<std::string> our_names(Collective collective) {
  if (collective == Collective::allreduce) return names_in(allreduces);
  if (collective == Collective::reduce) return {"binomial"};
  if (collective == Collective::broadcast) return names_in(broadcasts);
  return collective == Collective::allgather ? names_in(allgathers) : names_in(scans);
}

std::vector<Pattern> expected_blocks(Collective collective, const Workload& work, int rank,
                                     int ranks) {
  std::vector<Pattern> blocks;
  switch (collective) {
    case Collective::allreduce: return {work.fold(0, ranks, ranks)};
    case Collective::broadcast: return {work.input(0, ranks)};
    case Collective::scan: return {work.fold(0, rank + 1, ranks)};
    case Collective::exscan: return {work.fold(0, rank, ranks)};
    case Collective::reduce:
      if (rank == 0) blocks.push_back(work.fold(0, ranks, ranks));
      break;
    case Collective::allgather:
      for (int other = 0; other < ranks; ++other) blocks.push_back(work.input(other, ranks));
  }
  return blocks;
}

}  // namespace

std::vector<std::string> algorithm_names(Collective collective) {
  std::vector<std::string> names = our_names(collective);
  names.emplace_back(automatic_algorithm);
  names.emplace_back(library_algorithm);
  return names;
}

bool repeats_another(std::string_view algorithm, bool on_one_node) {
  return algorithm == automatic_algorithm ||
         (on_one_node && named(allreduces, algorithm) == Allreduce::rank_order);
}

bool serves(const Subject& subject, std::string_view algorithm) {
  return subject.collective != Collective::allreduce || subject.op != Operator::affine ||
         !must_commute(named(allreduces, algorithm));
}

double memory_needed(const Subject& subject, std::int64_t bytes, int ranks) {
  // The input; and the output, two scratch arrays of ours and one of the library's.
  const double output_arrays = subject.collective == Collective::allgather ? 3.0 * ranks : 4.0;
  return static_cast<double>(bytes) * (1 + output_arrays);
}

Bandwidth bandwidth_of(Collective collective, std::int64_t bytes, int ranks, double seconds) {
  const double rate = static_cast<double>(bytes) / seconds;
  if (collective == Collective::allreduce) return {rate, rate * 2 * (ranks - 1) / ranks};
  if (collective == Collective::allgather) return {rate * ranks, rate * (ranks - 1)};
  return {rate, rate};
}

struct CollectiveBench::Arrays {
  Buffer<std::byte> inputs;
  Buffer<std::byte> out;
  ConstBytes in;
  std::size_t first_item = 0;  // of `in`, within the pattern
};

CollectiveBench::CollectiveBench(Comm& comm, const Subject& subject,
                                 std::vector<std::string> algorithms,
                                 std::span<const TunedAllreduce> tuned)
    : comm_(comm),
      collective_(subject.collective),
      workload_(subject.type, subject.op),
      algorithms_(std::move(algorithms)),
      expected_(expected_blocks(collective_, workload_, comm.rank(), comm.size())) {
  if (std::count(algorithms_.begin(), algorithms_.end(), library_algorithm) > 0) {
    library_ = std::make_unique<LibraryCollectives>(comm, subject.type, subject.op);
  }
  for (const TunedAllreduce choice : tuned) {
    tuned_.push_back(std::make_unique<LibraryCollectives>(comm, subject.type, subject.op, choice));
  }
}

std::function<void()> CollectiveBench::our_call(std::string_view algorithm, Arrays& arrays) {
  const Reduction& reduction = workload_.reduction();
  switch (collective_) {
    case Collective::allreduce:
      return [&, which = named(allreduces, algorithm)] {
        allreduce_bytes(comm_, arrays.in, arrays.out, reduction, which);
      };
    case Collective::reduce:
      return [&] { reduce_bytes(comm_, arrays.in, arrays.out, reduction, 0); };
    case Collective::broadcast:
      return [&, which = named(broadcasts, algorithm)] {
        broadcast_bytes(comm_, arrays.out, 0, which);
      };
    case Collective::allgather:
      return [&, which = named(allgathers, algorithm)] {
        allgather_bytes(comm_, arrays.in, arrays.out, {}, 1, which);
      };
    case Collective::scan:
      return [&, which = named(scans, algorithm)] {
        scan_bytes(comm_, arrays.in, arrays.out, reduction, Prefix::inclusive, {}, which);
      };
    case Collective::exscan:
      return [&, which = named(scans, algorithm)] {
        scan_bytes(comm_, arrays.in, arrays.out, reduction, Prefix::exclusive, workload_.identity(),
                   which);
      };
  }
  return {};
}

std::function<void()> CollectiveBench::library_call(const LibraryCollectives& library,
                                                    Arrays& arrays) const {
  switch (collective_) {
    case Collective::allreduce: return [&] { library.allreduce(arrays.in, arrays.out); };
    case Collective::reduce: return [&] { library.reduce(arrays.in, arrays.out); };
    case Collective::broadcast: return [&] { library.broadcast(arrays.out); };
    case Collective::allgather: return [&] { library.allgather(arrays.in, arrays.out); };
    case Collective::scan: return [&] { library.scan(arrays.in, arrays.out); };
    case Collective::exscan: return [&] { library.exscan(arrays.in, arrays.out); };
  }
  return {};
}

std::int64_t CollectiveBench::count_wrong(const Arrays& arrays) const {
  const std::size_t bytes = arrays.in.size();
  std::int64_t wrong = 0;
  for (std::size_t k = 0; k < expected_.size(); ++k) {
    wrong +=
        expected_[k].count_wrong(bytes_of(arrays.out).subspan(k * bytes, bytes), arrays.first_item);
  }
  return wrong;
}

Comparison CollectiveBench::compare(std::size_t bytes, double seconds) {
  Arrays arrays;
  arrays.inputs.resize(bytes + latest_input_start);
  workload_.input(comm_.rank(), comm_.size()).fill(arrays.inputs, 0);
  arrays.out.resize(collective_ == Collective::allgather ? bytes * comm_.size() : bytes);

  const auto copy = [&] { std::copy(arrays.in.begin(), arrays.in.end(), arrays.out.begin()); };
  const auto prepare = [&](int sample) {
    const std::size_t start = input_start(sample);
    arrays.in = bytes_of(arrays.inputs).subspan(start, bytes);
    arrays.first_item = start / workload_.item_size();
    const bool is_source = collective_ == Collective::broadcast && comm_.rank() == 0;
    is_source ? copy() : spoil(arrays.out);
  };
  const auto checked = [&] { return count_wrong(arrays); };
  const auto unchecked = [] { return std::int64_t{0}; };
  const bool in_step = collective_ == Collective::allreduce || collective_ == Collective::allgather;

  std::vector<Candidate> candidates;
  for (const std::string& algorithm : algorithms_) {
    const bool ours = algorithm != library_algorithm;
    candidates.push_back({prepare,
                          ours ? our_call(algorithm, arrays) : library_call(*library_, arrays),
                          checked, in_step});
    if (!ours && collective_ == Collective::exscan && comm_.rank() == 0) {
      candidates.back().count_wrong = unchecked;
    }
  }
  for (const auto& library : tuned_) {
    candidates.push_back({prepare, library_call(*library, arrays), checked});
  }
  candidates.push_back({prepare, copy, unchecked});

  const std::vector<Measurement> all = measure(whole_group(comm_), candidates, seconds);
  const auto first_tuned = all.begin() + std::ssize(algorithms_);
  return {{all.begin(), first_tuned}, {first_tuned, all.end() - 1}, all.back().timing};
}

}  // namespace dist::bench
