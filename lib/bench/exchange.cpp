#include "bench/exchange.hpp"

#include "base/buffer.hpp"
#include "bench/workload.hpp"
#include "parallel/collective/allgather.hpp"
#include "parallel/collective/allreduce.hpp"
#include "parallel/collective/exchange.hpp"

namespace dist::bench {
namespace {

// What a rank sends and receives.
class Traffic {
 public:
  Traffic(int rank, std::size_t bytes) : sent_(bytes + latest_input_start), received_(bytes) {
    byte_pattern(rank).fill(sent_, 0);
  }

  ConstBytes out() const { return bytes_of(sent_).subspan(start_, received_.size()); }
  Bytes in() { return received_; }

  // Times `run`, which is to bring slice i of partners[i]'s out() into the same slice of in().
  Measurement time(const Team& team, const std::vector<int>& partners, std::function<void()> run,
                   double seconds) {
    std::vector<Pattern> expected;
    expected.reserve(partners.size());
    for (const int partner : partners) expected.push_back(byte_pattern(partner));
    const auto prepare = [this](int sample) {
      start_ = input_start(sample);
      spoil(received_);
    };
    const auto count_wrong = [&] {
      std::int64_t wrong = 0;
      const auto slices = static_cast<int>(expected.size());
      for (int i = 0; i < slices; ++i) {
        const Range slice = block_of(std::ssize(received_), i, slices);
        wrong +=
            expected[i].count_wrong(in().subspan(slice.begin, slice.size()), start_ + slice.begin);
      }
      return wrong;
    };
    const Candidate candidate{prepare, std::move(run), count_wrong};
    return measure(team, {&candidate, 1}, seconds).front();
  }

 private:
  Buffer<std::byte> sent_;
  Buffer<std::byte> received_;
  std::size_t start_ = 0;
};

}  // namespace

Measurement time_hypercube(Comm& comm, std::size_t bytes, int destinations, double seconds) {
  std::vector<int> partners(destinations);
  for (int i = 0; i < destinations; ++i) partners[i] = comm.rank() ^ (1 << i);
  Traffic traffic(comm.rank(), bytes);
  const auto run = [&] { exchange_pairwise(comm, traffic.out(), traffic.in(), destinations); };
  return traffic.time(whole_group(comm), partners, run, seconds);
}

std::vector<Link> all_links(const Comm& comm) {
  std::vector<Link> links;
  for (int low = 0; low < comm.size(); ++low) {
    for (int high = low + 1; high < comm.size(); ++high) {
      links.push_back({low, high, comm.node(low) == comm.node(high)});
    }
  }
  return links;
}

std::vector<Measurement> time_all_pairs(Comm& comm, std::size_t bytes, double seconds) {
  const std::vector<Link> links = all_links(comm);
  Traffic traffic(comm.rank(), bytes);
  std::vector<Measurement> to_higher_ranks;
  for (const Link& link : links) {
    barrier(comm);
    if (link.low != comm.rank() && link.high != comm.rank()) continue;
    const int partner = link.low + link.high - comm.rank();
    const auto run = [&] { comm.send_recv(traffic.out(), partner, traffic.in(), partner); };
    const Measurement measured = traffic.time(pair_with(comm, partner), {partner}, run,
                                              seconds / static_cast<double>(links.size()));
    if (link.low == comm.rank()) to_higher_ranks.push_back(measured);
  }
  return allgather_joined(comm, to_higher_ranks);
}

std::vector<double> slowdowns(std::span<const Link> links, std::span<const double> seconds) {
  std::vector<double> factors(links.size(), 1.0);
  for (const bool within_node : {true, false}) {
    std::vector<double> of_this_kind;
    for (std::size_t k = 0; k < links.size(); ++k) {
      if (links[k].within_node == within_node) of_this_kind.push_back(seconds[k]);
    }
    if (of_this_kind.size() < 3) continue;
    const double usual = summarize(std::move(of_this_kind)).median;
    for (std::size_t k = 0; k < links.size(); ++k) {
      if (links[k].within_node == within_node) factors[k] = seconds[k] / usual;
    }
  }
  return factors;
}

}  // namespace dist::bench
