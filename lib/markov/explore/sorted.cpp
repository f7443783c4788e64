#include "markov/explore/sorted.hpp"

#include <numeric>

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
  if (allreduce(comm, std::ssize(space.initial_states), Sum{}) != 1) return std::nullopt;
  return allreduce(comm, space.initial_states.empty() ? 0 : number_of(space.initial_states[0]),
                   Max{});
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
  destination_.resize(own);
  for (Index state = 0; state < own; ++state) {
    const Word* start = space.state(state);
    const auto after = std::ranges::partition_point(
        splitters, [&](auto splitter) { return !comes_before(start, splitter.data(), words); });
    destination_[state] = static_cast<int>(after - splitters.begin());
    outgoing[destination_[state]].insert(outgoing[destination_[state]].end(), start, start + words);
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
    number_[state] = replies[destination_[state]][read[destination_[state]]++];
  }
  space.graph.layout->share(number_);
  return blocks;
}

template <class First, class Item>
auto SortedStates::lists_to_block(Comm& comm, const First& first, std::span<const Index> arrived,
                                  const Item& item) const {
  using T = decltype(item(0));
  const auto own = static_cast<Index>(destination_.size());
  std::vector<Array<T>> parts(comm.size());
  for (Index state = 0; state < own; ++state) {
    T* to = parts[destination_[state]].extend(first(state + 1) - first(state));
    for (const Index k : Indices{first(state), first(state + 1)}) *to++ = item(k);
  }
  parts = all_to_all(comm, std::move(parts));
  std::vector<const T*> lists(arrived.size());
  std::size_t part = 0, used = 0;
  for (std::size_t k = 0; k < arrived.size(); used += arrived[k++]) {
    for (; used == parts[part].size(); used = 0) ++part;
    lists[k] = parts[part].data() + used;
  }
  Array<T> block;
  for (const Index k : arrivals_) block.append({lists[k], static_cast<std::size_t>(arrived[k])});
  return block;
}

Model SortedStates::take_rows(Comm& comm, Space& space) const {
  const Block& graph = space.graph;
  Model& from = space.graph.model();
  const auto first_row = [&](Index state) { return graph.first_row[state]; };
  const auto first_transition = [&](Index state) {
    return graph.first_transition[first_row(state)];
  };
  const auto counts_by = [&](const auto& first) {
    std::vector<std::vector<Index>> counts(comm.size());
    for (const Index state : graph.all_states())
      counts[destination_[state]].push_back(first(state + 1) - first(state));
    return deliver(comm, std::move(counts));
  };
  const std::vector<Index> rows = counts_by(first_row), transitions = counts_by(first_transition);
  agree(comm, [&] {
    check_index_limits("", {.transitions = std::reduce(transitions.begin(), transitions.end(), 0L)},
                       1);
  });
  space.states = {};

  Model to{.total_states = blocks_.first(comm.size()), .first_state = blocks_.first(comm.rank())};
  const auto take = [&](auto& items, const auto& first, std::span<const Index> counts) {
    auto block = lists_to_block(comm, first, counts, [&](Index k) { return items[k]; });
    items = {};
    return block;
  };
  for (Index& next : from.next_state) next = number_[next];
  to.next_state = take(from.next_state, first_transition, transitions);
  to.probability = take(from.probability, first_transition, transitions);
  if (graph.group().any(!from.action.empty())) to.action = take(from.action, first_row, rows);
  for (Array<double>& kind : from.rewards) to.rewards.push_back(take(kind, first_row, rows));
  for (const Index k : arrivals_) to.first_row.push_back(to.first_row[to.states()] + rows[k]);
  const auto length_of = [&](Index row) {
    return static_cast<Index>(graph.transitions_of(row).size());
  };
  for (const Index length : lists_to_block(comm, first_row, rows, length_of))
    to.first_transition.push_back(to.first_transition[to.rows()] + length);
  from = {};
  return to;
}

Space in_sorted_order(Comm& comm, Space space) {
  const auto phase = comm.phase(Profile::Phase::partition);
  const SortedStates sorted(comm, space);
  std::vector<std::uint8_t> is_initial(space.graph.states());
  for (const Index state : space.initial_states) is_initial[state] = 1;
  is_initial = sorted.to_block<std::uint8_t>(comm, is_initial);
  Subdomain graph(*space.group, sorted.take_rows(comm, space), Numbering::ghosts_last);
  Space moved{space.words, {}, {}, std::move(space.group), std::move(graph), space.whole};
  moved.states.assign(sorted.states());
  for (const Index state : moved.graph.all_states()) {
    if (is_initial[state] != 0) moved.initial_states.push_back(state);
  }
  return moved;
}

Model to_model(Comm& comm, Space space, const SortedStates& sorted, BuildOptions options) {
  const Model rows = sorted.take_rows(comm, space);
  const Block block(rows);
  return agree(comm, [&] {
    options.terminal.resize(rows.states());
    for (const Index state : block.all_states()) {
      if (rows.action[rows.first_row[state]] == no_action) options.terminal[state] = true;
    }
    ModelBuilder builder(rows.total_states, rows.first_state,
                         {rows.states(), rows.rows(), rows.transitions()}, std::move(options));
    std::vector<Index> by_action;
    for (const Index state : block.all_states()) {
      by_action.resize(rows.rows_of(state).size());
      std::iota(by_action.begin(), by_action.end(), rows.first_row[state]);
      std::ranges::sort(by_action, {}, [&](Index row) { return rows.action[row]; });
      for (const Index row : by_action) {
        if (rows.action[row] == no_action) continue;
        for (const Index k : rows.transitions_of(row))
          builder.add_transition(rows.next_state[k], rows.probability[k]);
        builder.end_row(rows.action[row], rows.rewards.empty() ? 0 : rows.rewards[0][row]);
      }
      builder.end_state();
    }
    return std::move(builder).finish();
  });
}

}  // namespace dist::markov
