#include "markov/explore/sorted.hpp"

#include "parallel/collective/agree.hpp"
#include "parallel/collective/allgather.hpp"

namespace dist::markov {
namespace {

// The first state of every block but rank 0's.
std::vector<std::span<const Word>> splitters_of(const std::vector<Word>& sample, int words,
                                                int ranks) {
  const std::vector<Index> order = sorted_order(sample, words);
  std::vector<std::span<const Word>> splitters;
  for (int rank = 1; rank < ranks && !order.empty(); ++rank) {
    splitters.emplace_back(&sample[std::size_t{1} * order[order.size() * rank / ranks] * words],
                           words);
  }
  return splitters;
}

}  // namespace

SortedStates::SortedStates(Comm& comm, const Space& space) : blocks_(sort(comm, space)) {}

std::optional<Index> SortedStates::only_initial(Comm& comm, const Space& space) const {
  if (allreduce(comm, std::int64_t{space.initial_states}, Sum{}) != 1) return std::nullopt;
  return allreduce(comm, space.initial_states > 0 ? number_of(0) : 0, Max{});
}

Blocks SortedStates::sort(Comm& comm, const Space& space) {
  constexpr Index samples_a_rank = 1024;
  const int words = space.words;
  const Index own = space.graph.states();
  std::vector<Word> sample;
  for (std::int64_t state = 0; state < own; state += 1 + own / samples_a_rank) {
    const Word* start = space.state(static_cast<Index>(state));
    sample.insert(sample.end(), start, start + words);
  }
  sample = allgather_joined(comm, sample);
  const auto splitters = splitters_of(sample, words, comm.size());

  std::vector<std::vector<Word>> outgoing(comm.size());
  std::vector<int> destination(own);
  for (Index state = 0; state < own; ++state) {
    const Word* start = space.state(state);
    const auto after = std::ranges::partition_point(
        splitters, [&](auto splitter) { return !comes_before(start, splitter.data(), words); });
    destination[state] = static_cast<int>(after - splitters.begin());
    outgoing[destination[state]].insert(outgoing[destination[state]].end(), start, start + words);
  }
  const auto incoming = all_to_all(comm, std::move(outgoing));
  std::vector<Word> arrived;
  for (const auto& part : incoming) arrived.insert(arrived.end(), part.begin(), part.end());
  arrivals_ = sorted_order(arrived, words);
  Blocks blocks(comm, std::ssize(arrivals_));

  std::vector<Index> numbers(arrivals_.size());
  states_.reserve(arrived.size());
  for (Index place = 0; place < std::ssize(arrivals_); ++place) {
    numbers[arrivals_[place]] = blocks.first(comm.rank()) + place;
    const Word* start = &arrived[std::size_t{1} * arrivals_[place] * words];
    states_.insert(states_.end(), start, start + words);
  }
  std::vector<std::vector<Index>> replies;
  for (auto from = numbers.begin(); const auto& part : incoming) {
    replies.emplace_back(from, from + std::ssize(part) / words);
    from += std::ssize(part) / words;
  }
  replies = all_to_all(comm, std::move(replies));
  std::vector<std::size_t> read(comm.size());
  number_.resize(space.graph.slots.count);
  for (Index state = 0; state < own; ++state) {
    number_[state] = replies[destination[state]][read[destination[state]]++];
  }
  space.graph.layout->share(number_);
  return blocks;
}

Model to_model(Comm& comm, Space space, const SortedStates& sorted, BuildOptions options) {
  struct Head {
    Index state, action, transitions, first;
    double payoff;
  };
  const Subdomain& graph = space.graph;
  const std::vector<Array<double>>& rewards = graph.model().rewards;
  std::vector<std::vector<Head>> out_heads(comm.size());
  std::vector<std::vector<Index>> out_next(comm.size());
  std::vector<std::vector<double>> out_chances(comm.size());
  for (Index state = 0; state < graph.states(); ++state) {
    const int to = sorted.blocks().owner(sorted.number_of(state));
    for (const Index row : graph.rows_of(state)) {
      out_heads[to].push_back({sorted.number_of(state), graph.action[row],
                               static_cast<Index>(graph.transitions_of(row).size()), 0,
                               rewards.empty() ? 0 : rewards[0][row]});
      for (const Index k : graph.transitions_of(row)) {
        out_next[to].push_back(sorted.number_of(graph.next_slot[k]));
        out_chances[to].push_back(graph.probability[k]);
      }
    }
  }
  space.states = {};
  space.graph.model() = {};
  std::vector<Head> heads = deliver(comm, std::move(out_heads));
  const std::vector<Index> next = deliver(comm, std::move(out_next));
  const std::vector<double> chances = deliver(comm, std::move(out_chances));

  return agree(comm, [&] {
    const Index first = sorted.blocks().first(comm.rank());
    const ModelSize size{sorted.blocks().first(comm.rank() + 1) - first, std::ssize(heads),
                         std::ssize(next)};
    check_index_limits("", size, 1);
    options.terminal.resize(size.states);
    for (Index taken = 0; Head & head : heads) {
      head.first = std::exchange(taken, taken + head.transitions);
      if (head.action == no_action) options.terminal[head.state - first] = true;
    }
    std::ranges::sort(heads, {},
                      [](const Head& head) { return std::pair{head.state, head.action}; });

    ModelBuilder builder(sorted.blocks().total(), first, size, std::move(options));
    for (auto head = heads.begin(); head != heads.end(); ++head) {
      if (head->action != no_action) {
        for (Index k = head->first; k < head->first + head->transitions; ++k) {
          builder.add_transition(next[k], chances[k]);
        }
        builder.end_row(head->action, head->payoff);
      }
      if (head + 1 == heads.end() || head[1].state != head->state) builder.end_state();
    }
    return std::move(builder).finish();
  });
}

}  // namespace dist::markov
