#include "markov/solve/progress.hpp"

#include <numeric>
#include <ranges>

#include "base/random.hpp"
#include "markov/model/variables.hpp"

namespace dist::markov {
namespace {

Word mixed(Word hash, double value) { return scramble(hash + std::bit_cast<Word>(value)); }
Word hash_of_key(std::span<const Word> key) {
  return std::accumulate(key.begin(), key.end(), Word{1},
                         [](Word hash, Word word) { return scramble(hash + word); });
}

struct Entry {
  Bounds value;
  Index choice;
  bool is_found;
};

// Collective. The stored entry of each key. Both meet on the rank that the key's hash names.
std::vector<Entry> look_up(Comm& comm, const Unfinished& stored, std::span<const Word> keys) {
  const auto words = static_cast<std::size_t>(stored.header.key_words);
  const auto key_at = [&](std::span<const Word> all, std::size_t k) {
    return all.subspan(k * words, words);
  };
  const auto rank_of = [&](std::span<const Word> key) { return hash_of_key(key) % comm.size(); };
  const auto by_rank = [&](std::span<const Word> all) {
    std::vector<std::vector<Word>> parts(comm.size());
    for (std::size_t k = 0; k < all.size() / words; ++k)
      std::ranges::copy(key_at(all, k), std::back_inserter(parts[rank_of(key_at(all, k))]));
    return parts;
  };
  std::vector<std::vector<Entry>> parts(comm.size());
  for (std::size_t k = 0; k < stored.values.size(); ++k)
    parts[rank_of(key_at(stored.keys, k))].push_back({stored.values[k], stored.choices[k], true});
  const std::vector<Entry> entries = deliver(comm, std::move(parts));
  const std::vector<Word> known = deliver(comm, by_rank(stored.keys));
  std::vector<std::pair<Word, std::size_t>> by_hash;
  by_hash.reserve(entries.size());
  for (std::size_t k = 0; k < entries.size(); ++k)
    by_hash.emplace_back(hash_of_key(key_at(known, k)), k);
  std::ranges::sort(by_hash);

  const auto entry_of = [&](std::span<const Word> key) {
    for (const auto& [hash, k] : std::ranges::equal_range(by_hash, hash_of_key(key), {},
                                                          &std::pair<Word, std::size_t>::first)) {
      if (std::ranges::equal(key, key_at(known, k))) return entries[k];
    }
    return Entry{};
  };
  std::vector<std::vector<Entry>> answers;
  for (const std::vector<Word>& asked : all_to_all(comm, by_rank(keys))) {
    answers.emplace_back();
    for (std::size_t k = 0; k < asked.size() / words; ++k)
      answers.back().push_back(entry_of(key_at(asked, k)));
  }
  answers = all_to_all(comm, std::move(answers));
  std::vector<Entry> found;
  std::vector<std::size_t> taken(comm.size());
  for (std::size_t k = 0; k < keys.size() / words; ++k) {
    const std::size_t rank = rank_of(key_at(keys, k));
    found.push_back(answers[rank][taken[rank]++]);
  }
  return found;
}

}  // namespace

Progress::Progress(const Block& graph, std::span<const Word> variables, int words,
                   Unfinished earlier, std::function<void()> save)
    : graph_(graph), variables_(variables), words_(words), unfinished_(std::move(earlier)) {
  graph.group().on_checkpoint([this, save = std::move(save)] {
    for (const auto* hand_back : hand_backs_ | std::views::reverse) (*hand_back)();
    save();
    if (!hand_backs_.empty()) forget();
  });
}

void Progress::keep(const std::function<void()>& hand_back, const std::function<void()>& work) {
  hand_backs_.push_back(&hand_back);
  try {
    work();
  } catch (const AgreedError&) {
    hand_backs_.pop_back();
    hand_back();
    throw;
  } catch (...) {
    hand_backs_.pop_back();
    throw;
  }
  hand_backs_.pop_back();
}

void Progress::run(const Equations& equations, std::span<const std::uint8_t> is_held,
                   std::int64_t bound, std::int64_t& steps, SolverContext& context,
                   const std::function<void()>& work) {
  const Word start = hash_of_start(equations, is_held, bound);
  const Unfinished::Header earlier = unfinished_.header;
  const int key_words = std::max(words_, 1);
  if (earlier.key_words == key_words && earlier.fingerprint == fingerprint(equations, start) &&
      restore(equations, bound > 0, earlier.margin > context.margin)) {
    steps = earlier.steps;
    context.margin = std::min(context.margin, earlier.margin);
    context.has_used_margin |= bound == 0;
  }
  keep([&] { store(equations, {fingerprint(equations, start), steps, context.margin, key_words}); },
       work);
}

void Progress::append_key(Index state, std::vector<Word>& keys) const {
  if (words_ == 0) keys.push_back(graph_.first_state + state);
  std::ranges::copy(variables_.subspan(std::size_t{1} * words_ * state, words_),
                    std::back_inserter(keys));
}

Word Progress::hash_of_state(Index state) const {
  if (words_ == 0) return scramble(Word{1} + graph_.first_state + state);
  return hash_of_key(variables_.subspan(std::size_t{1} * words_ * state, words_));
}

// A sum over the states, so that their order does not matter. Most start alike, and add nothing.
Word Progress::hash_of_start(const Equations& equations, std::span<const std::uint8_t> is_held,
                             std::int64_t bound) const {
  const Bounds usual = bound > 0 ? exactly(0) : open_value;
  Word sum = graph_.comm().rank() == 0 ? scramble(bound + 1) : 0;
  for (const Index state : graph_.all_states()) {
    const Bounds value = equations.values[state];
    const Word held = is_held.empty() ? 0 : is_held[state];
    if (value != usual || held != 0)
      sum += mixed(mixed(hash_of_state(state) + held, value.low), value.high);
  }
  return sum;
}

Word Progress::fingerprint(const Equations& equations, Word start) const {
  for (const Index state : graph_.all_states()) {
    Word hash = hash_of_state(state);
    for (const Index row : graph_.rows_of(state)) hash = mixed(hash, equations.reward(row));
    start += hash;
  }
  Word hash = allreduce(graph_.comm(), start, [](Word a, Word b) { return a + b; });
  const Objective& objective = equations.objective;
  for (const bool flag : {objective.maximize, objective.is_probability, objective.graph_only})
    hash = scramble(hash + (flag ? 1 : 0));
  return mixed(hash + (graph_.group().any(!equations.policy.empty()) ? 1 : 0), objective.staying);
}

void Progress::store(const Equations& equations, const Unfinished::Header& header) {
  unfinished_ = {.header = header,
                 .values = {equations.values.begin(), equations.values.begin() + graph_.states()},
                 .choices = std::vector<Index>(graph_.states())};
  for (const Index state : graph_.all_states()) append_key(state, unfinished_.keys);
  for (Index state = 0; state < std::ssize(equations.policy); ++state)
    unfinished_.choices[state] = equations.policy[state] - graph_.first_row[state];
}

// Values that a wider margin has proven serve only as guesses.
bool Progress::restore(const Equations& equations, bool is_bounded, bool are_guesses) {
  std::vector<Word> keys;
  for (const Index state : graph_.all_states()) append_key(state, keys);
  const std::vector<Entry> entries = look_up(graph_.comm(), std::exchange(unfinished_, {}), keys);
  if (graph_.group().any(!std::ranges::all_of(entries, &Entry::is_found))) return false;
  for (const Index state : graph_.all_states()) {
    if (!is_bounded && !is_open(equations.values[state])) continue;
    const Bounds value = entries[state].value;
    equations.values[state] =
        are_guesses && !is_bounded && !is_open(value) ? open_with(value) : value;
    if (!equations.policy.empty())
      equations.policy[state] = graph_.first_row[state] + entries[state].choice;
  }
  return true;
}

}  // namespace dist::markov
