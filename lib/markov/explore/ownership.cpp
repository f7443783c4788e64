#include "markov/explore/ownership.hpp"

#include <bit>
#include <cmath>

#include "markov/explore/state_table.hpp"

namespace dist::markov {
namespace {

constexpr std::int64_t sampled_states = 4096, sampled_pairs = 1 << 15;
double knob(const char* name, double usual) { return getenv(name) ? atof(getenv(name)) : usual; }

// The bits in which two states differ, for many pairs.
class Differences {
 public:
  explicit Differences(std::size_t words, std::vector<Word> bits = {})
      : words_(words), bits_(std::move(bits)) {}

  const std::vector<Word>& bits() const { return bits_; }
  double size() const { return static_cast<double>(bits_.size()) / static_cast<double>(words_); }
  void add(const Word* a, const Word* b) {
    for (std::size_t w = 0; w < words_; ++w) bits_.push_back(a[w] ^ b[w]);
  }

  // For each bit, how many pairs differ in it.
  const std::vector<int>& counts() {
    if (counts_.empty()) {
      counts_.resize(64 * words_);
      for (std::size_t at = 0; at < bits_.size(); at += words_) count(at, +1);
    }
    return counts_;
  }
  void drop_those_with(std::size_t bit) {
    std::size_t kept = 0;
    for (std::size_t at = 0; at < bits_.size(); at += words_) {
      if ((bits_[at + bit / 64] >> bit % 64 & 1) != 0) {
        count(at, -1);
      } else {
        for (std::size_t w = 0; w < words_; ++w) bits_[kept++] = bits_[at + w];
      }
    }
    bits_.resize(kept);
  }

 private:
  void count(std::size_t at, int change) {
    for (std::size_t w = 0; w < words_; ++w) {
      for (Word set = bits_[at + w]; set != 0; set &= set - 1)
        counts_[64 * w + std::countr_zero(set)] += change;
    }
  }

  std::size_t words_;
  std::vector<Word> bits_;
  std::vector<int> counts_;
};

// Self-avoiding walks that ignore the probabilities, since an unlikely state costs as much as any.
// One that is stuck goes on from some earlier state.
void walk(Group& group, System& system, std::span<const Word> starts, std::vector<Word>& states,
          Differences& steps) {
  constexpr std::int64_t least_steps = 2048, most_successors = 1 << 15;
  const int words = system.words();
  const std::int64_t wanted = 1 + sampled_states / group.comm().size();
  const std::int64_t length = std::max(least_steps, wanted) * knob("WALK", 1),
                     stride = length / wanted;
  Random random(group.comm().rank());
  const auto any_of = [&](std::span<const Word> some) {
    return some.data() + random.below(std::ssize(some) / words) * words;
  };
  Array<Word> path, successors;
  StateTable visited;
  visited.reserve_more(length);
  const auto is_new = [&](const Word* state) {
    bool is_added = false;  // equal hashes pass for equal states, which a sample can bear
    visited.find_or_add(
        hash_of(state, words), [](Index) { return true; },
        [&] {
          is_added = true;
          return 0;
        });
    return is_added;
  };
  const Word* state = any_of(starts);
  Model rows;
  rows.rewards.resize(system.payoff_kinds());
  Choices choices(words, false, rows, successors);
  for (std::int64_t step = 0; step < length && rows.transitions() < most_successors; ++step) {
    group.spend(16);
    const std::vector<Word> here(state, state + words);
    path.append(here);
    successors.resize(0);
    system.expand(here.data(), choices);
    const std::int64_t count = std::ssize(successors) / words;
    if (step % stride == 0 && count > 0) {
      states.insert(states.end(), here.begin(), here.end());
      steps.add(here.data(), any_of(successors));
    }
    state = random.below(2) == 0 ? any_of(starts) : any_of(path);
    for (std::int64_t k = 0, first = random.below(count); k < count; ++k) {
      const Word* next = &successors[(first + k) % count * words];
      if (!is_new(next)) continue;
      state = next;
      break;
    }
  }
}

}  // namespace

Ownership choose_ownership(Group& group, System& system, std::span<const Word> starts,
                           double classes_a_rank) {
  Comm& comm = group.comm();
  const std::size_t words = system.words();
  std::vector<Word> states;
  Differences steps(words), pairs(words);
  agree(comm, [&] {
    try {
      walk(group, system, starts, states, steps);
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the search will meet it in turn
    }
  });
  states = allgather_joined(comm, states);
  steps = Differences(words, allgather_joined(comm, steps.bits()));
  Random random(0);
  const auto count = static_cast<std::int64_t>(states.size() / words);
  for (std::int64_t k = 0; k < sampled_pairs && count > 0; ++k) {
    const Word *a = &states[random.below(count) * words], *b = &states[random.below(count) * words];
    if (!std::equal(a, a + words, b)) pairs.add(a, b);
  }

  // A bit that never varies in the sample costs nothing, and may be the top of a counter.
  std::vector<Word> mask(words);
  const auto take = [&](std::size_t bit) { mask[bit / 64] |= Word{1} << bit % 64; };
  for (std::size_t bit = 0; bit < 64 * words; ++bit) {
    if (pairs.counts()[bit] + steps.counts()[bit] == 0) take(bit);
  }
  // Two states of the sample fall into one class with a chance of one in the number of classes.
  classes_a_rank = knob("CLASSES", classes_a_rank);
  const double all_steps = steps.size();
  const double most_pairs = pairs.size() / (classes_a_rank * comm.size());
  while (pairs.size() > most_pairs) {
    const auto merit = [&](std::size_t bit) {
      return -std::log(1 - pairs.counts()[bit] / (pairs.size() + 1)) / (steps.counts()[bit] + 1);
    };
    std::size_t best = 0;
    for (std::size_t bit = 1; bit < 64 * words; ++bit) best = merit(bit) > merit(best) ? bit : best;
    take(best);
    pairs.drop_those_with(best);
    steps.drop_those_with(best);
  }
  if (comm.rank() == 0 && getenv("DEBUG"))
    fprintf(stderr, "mask %lx cut %.3f\n", mask[0], 1 - steps.size() / all_steps);
  return {std::move(mask), comm.size()};
}

}  // namespace dist::markov
