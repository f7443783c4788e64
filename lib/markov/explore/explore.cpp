#include "markov/explore/explore.hpp"

#include <fmt/core.h>

#include <array>

#include "base/machine.hpp"
#include "base/stopwatch.hpp"
#include "base/units.hpp"
#include "markov/explore/ownership.hpp"
#include "markov/explore/state_table.hpp"
#include "parallel/collective/collective.hpp"
#include "parallel/layout/layout.hpp"

namespace dist::markov {
namespace {

// Enough lookups at once to hide the latency of memory, and few enough to stay in the first cache.
constexpr std::size_t batch_states = 256;
constexpr Index states_a_report = 1 << 18;
// A slow successor function must not delay the answer to a signal.
constexpr double seconds_a_report = 0.01;
constexpr std::int64_t most_transitions = max_index - (1 << 26);

// A rank looks up every successor in its own table, also those of other ranks, which become its
// ghosts. Each ghost is sent to its owner once, and the owner notes the order in which they come,
// so that no reply is needed.
class Search {
 public:
  Search(Group& group, System& system, const ExploreOptions& options, Ownership ownership,
         std::int64_t& next_pause)
      : comm_(group.comm()),
        group_(group),
        rounds_(group),
        ownership_(std::move(ownership)),
        system_(system),
        options_(options),
        next_pause_(next_pause),
        words_(system.words()),
        sharers_(comm_.ranks_on_my_node()),
        read_by_(comm_.size()),
        outbox_(comm_.size()),
        choices_(words_, options.keep_actions, model_, successors_),
        no_payoffs_(system.payoff_kinds()) {
    model_.rewards.resize(system.payoff_kinds());
  }

  // Returns the ownership with which to start over, or nothing once the search is complete. It is
  // reviewed whenever the states have grown fourfold, from `first_review` on.
  std::optional<Ownership> run(std::optional<std::int64_t> first_review) {
    next_review_ = first_review;
    agree(comm_, [&] { add_initial_states(); });
    for (std::vector<std::vector<Word>> inbox; rounds_.go_on();) {
      if (rounds_.total_work() >= next_pause_) next_pause_ = options_.on_pause(next_pause_);
      if (next_review_) {
        if (std::optional<Ownership> better = review()) return better;
      }
      rounds_.guarded([&] { expand_round(inbox); });
      inbox = rounds_.trade(std::exchange(outbox_, decltype(outbox_)(comm_.size())));
    }
    agree(comm_, [&] { report(); });
    return std::nullopt;
  }
  std::int64_t next_review() const { return *next_review_; }

  Space finish(std::unique_ptr<Group> group) && {
    table_ = {};
    Layout layout(group_, known_, number_ghosts(), std::move(read_by_));
    std::array<std::int64_t, 3> size{model_.states(), model_.rows(), model_.transitions()};
    allreduce(comm_, std::span{size}, Sum{});
    std::vector<Index> initial(initial_states_);
    std::iota(initial.begin(), initial.end(), 0);
    return {words_,
            std::move(states_),
            std::move(initial),
            std::move(group),
            Subdomain(std::move(model_), std::move(layout)),
            {size[0], size[1], size[2]}};
  }

 private:
  struct Enough {};

  // It may stop once they are too many for one rank.
  void add_initial_states() {
    const bool may_outgrow = next_review_ && !ownership_.is_shared();
    std::int64_t seen = 0;
    try {
      system_.initial_states([&](const Word* state) {
        if (ownership_.owner(state) == comm_.rank()) {
          Index number = 0;
          look_up(state, 1, &number);
        }
        if (++seen % states_a_report == 0) report();
        if (may_outgrow && seen > *next_review_) throw Enough();
      });
    } catch (const Enough&) {
      is_cut_short_ = true;
    }
    initial_states_ = known_;
  }

  // Collective.
  std::optional<Ownership> review() {
    // A round's messages cost about as much as this much work.
    constexpr std::int64_t work_a_round = 64, rounds_of_grace = 2000;
    const std::int64_t due = *next_review_;
    // Starting over must gain this much.
    const double least_gain = due < 1 << 20 ? 1.12 : 1.35;
    const int ranks = comm_.size();
    if (!ownership_.is_shared()) {
      const bool is_wide = known_ >= due && known_ - model_.states() > due / 64;
      if (!group_.any(is_wide || is_cut_short_)) return std::nullopt;
      *next_review_ *= 16;
      if (group_.any(is_cut_short_)) return Ownership(std::vector(words_, ~Word{0}), ranks);
      return choose_ownership(sample(), ranks);
    }
    if (rounds_.count() > rounds_of_grace + rounds_.total_work() / work_a_round) return Ownership();
    if (rounds_.total_work() < due) return std::nullopt;
    *next_review_ *= 4;
    const OwnershipSample seen = sample();
    Ownership best = choose_ownership(seen, ranks);
    const double imbalance = group_.max(known_) * ranks / group_.sum(known_);
    if (cost_of(ownership_, seen, ranks, imbalance) < least_gain * cost_of(best, seen, ranks))
      return std::nullopt;
    return best;
  }

  // Collective. Of the latest three quarters of the search, and the same on every rank.
  OwnershipSample sample() {
    constexpr double wanted_states = 2048, wanted_steps = 4096;
    constexpr int periods = 6, pairs_a_state = 4;
    const auto [states, steps] = group_.sum(known_, model_.transitions());
    Random random(comm_.rank());
    const auto any_of = [&](std::int64_t first, std::int64_t last) {
      return first + random.below(last - first);
    };
    OwnershipSample sample{words_};
    const auto add = [&](std::vector<Word>& to, const Word* a, const Word* b) {
      for (int w = 0; w < words_; ++w) to.push_back(a[w] ^ b[w]);
    };
    const std::span<const Index> first = model_.first_transition;
    for (int k = 0; k < wanted_steps * model_.transitions() / (steps + 1); ++k) {
      const std::int64_t step = any_of(model_.transitions() / 4, model_.transitions());
      const auto row = std::ranges::upper_bound(first, step) - first.begin() - 1;
      const auto state = std::ranges::upper_bound(model_.first_row, row) - model_.first_row.begin();
      add(sample.steps, stored(static_cast<Index>(state) - 1), stored(model_.next_state[step]));
    }
    sample.steps = allgather_joined(comm_, sample.steps);

    for (std::int64_t period = periods / 3; period < periods / 3 + periods; ++period) {
      const auto start_of = [&](std::int64_t k) { return known_ * k / (periods / 3 + periods); };
      std::vector<Word> some;
      for (int k = 0; k < wanted_states / periods * known_ / states; ++k) {
        const std::int64_t state = any_of(start_of(period), start_of(period + 1) + 1);
        std::copy_n(stored(std::min(static_cast<Index>(state), known_ - 1)), words_,
                    std::back_inserter(some));
      }
      some = allgather_joined(comm_, some);
      Random same(period);
      const std::int64_t count = std::ssize(some) / words_;
      for (std::int64_t k = 0; k < pairs_a_state * count; ++k) {
        const Word *a = &some[k % count * words_], *b = &some[same.below(count) * words_];
        if (!std::equal(a, a + words_, b)) add(sample.pairs, a, b);
      }
    }
    return sample;
  }

  const Word* stored(Index number) const {
    return number >= 0 ? &states_[std::size_t{1} * words_ * number]
                       : &ghosts_[std::size_t{1} * words_ * ~number];
  }

  void expand_round(const std::vector<std::vector<Word>>& inbox) {
    // A rank that grows its table holds up the others, so all grow theirs in one round.
    const std::int64_t largest = ownership_.is_shared() ? rounds_.largest_size() : 0;
    table_.reserve(largest + std::min(largest / 4, 4 * rounds_.quantum()));
    std::int64_t received = 0;
    for (int rank = 0; rank < std::ssize(inbox); ++rank) {
      receive(rank, inbox[rank]);
      received += std::ssize(inbox[rank]) / words_;
    }
    // A transition costs half as much as a state, and one that comes from another rank less.
    const auto visits = [&] {
      return (std::int64_t{model_.states()} * 2 + std::ssize(model_.next_state)) / 4;
    };
    const std::int64_t before = visits() - received / 8;
    for (int batch = 1; model_.states() < known_; ++batch) {
      successors_.resize(0);
      while (model_.states() < known_ && successors_.size() < batch_states * words_) expand_next();
      const std::size_t count = successors_.size() / words_;
      look_up(successors_.data(), count, model_.next_state.extend(count));
      if (model_.next_state.size() - reported_transitions_ > 4 * states_a_report) report();
      if (visits() - before >= std::min(rounds_.quantum(), next_pause_ - rounds_.total_work()))
        break;
      if (batch % 8 == 0 && since_report_.seconds() > seconds_a_report) report();
    }
    if (since_report_.seconds() > seconds_a_report) report();
    rounds_.report(visits() - before, model_.states() < known_, known_ + std::ssize(ghost_owners_));
  }

  void expand_next() {
    const Word* state = &states_[std::size_t{1} * words_ * model_.states()];
    system_.expand(state, choices_);
    if (model_.rows() == model_.first_row[model_.states()]) {
      std::copy_n(state, words_, choices_.add(1));
      choices_.end_choice(no_action, no_payoffs_);
    }
    model_.end_state();
  }

  void receive(int rank, const std::vector<Word>& states) {
    if (states.empty()) return;
    std::vector<Index>& numbers = read_by_[rank];
    numbers.resize(numbers.size() + states.size() / words_);
    look_up(states.data(), states.size() / words_, &*(numbers.end() - states.size() / words_));
  }

  // Gives our own states numbers from 0 up, and ghosts from -1 down.
  void look_up(const Word* states, std::size_t count, Index* numbers) {
    table_.reserve_more(count);
    for (std::size_t first = 0; first < count; first += 2 * batch_states) {
      const std::size_t some = std::min(count - first, 2 * batch_states);
      if (words_ == 1) {
        look_up_batch<1>(states + first, some, numbers + first);
      } else {
        look_up_batch<0>(states + first * words_, some, numbers + first);
      }
    }
  }

  template <int fixed_words>
  void look_up_batch(const Word* states, std::size_t count, Index* numbers) {
    const std::int64_t words = fixed_words > 0 ? fixed_words : words_;
    for (std::size_t k = 0; k < count; ++k) {
      hashes_[k] = hash_of(states + k * words, static_cast<int>(words));
      table_.prefetch(hashes_[k]);
    }
    for (std::size_t k = 0; k < count; ++k) {
      const Word* state = states + k * words;
      const auto is_same = [&](Index number) {
        const Word* stored = number >= 0 ? &states_[number * words] : &ghosts_[~number * words];
        Word difference = 0;
        for (std::int64_t w = 0; w < words; ++w) difference |= stored[w] ^ state[w];
        return difference == 0;
      };
      numbers[k] = table_.find_or_add(hashes_[k], is_same, [&] {
        const int owner = ownership_.owner(state);
        Word* stored = (owner == comm_.rank() ? states_ : ghosts_).extend(words);
        for (std::int64_t w = 0; w < words; ++w) stored[w] = state[w];
        if (owner == comm_.rank()) return known_++;
        for (std::int64_t w = 0; w < words; ++w) outbox_[owner].push_back(state[w]);
        ghost_owners_.push_back(owner);
        return -static_cast<Index>(ghost_owners_.size());
      });
    }
  }

  // Puts each rank's ghosts side by side, in the order in which they were sent. Returns their
  // counts.
  std::vector<Index> number_ghosts() {
    if (comm_.size() == 1) return {};
    ghosts_ = {};
    std::vector<Index> counts(comm_.size()), free_slot(comm_.size());
    for (const int owner : ghost_owners_) ++counts[owner];
    std::exclusive_scan(counts.begin(), counts.end(), free_slot.begin(), known_);
    Array<Index> slots = std::move(ghost_owners_);
    for (Index& entry : slots) entry = free_slot[entry]++;
    for (Index& next : model_.next_state) next = next >= 0 ? next : slots[~next];
    return counts;
  }

  // An estimate.
  std::int64_t found_by_all() const {
    return std::int64_t{known_} * (ownership_.is_shared() ? comm_.size() : 1);
  }

  void report() {
    group_.spend(Group::usual_period);
    since_report_.restart();
    options_.on_progress(found_by_all() / comm_.size());
    reported_transitions_ = model_.next_state.size();
    const std::int64_t slots = known_ + std::ssize(ghost_owners_);
    const std::int64_t kept = slots * (8 * words_ + 4) + std::int64_t{12} * model_.transitions() +
                              model_.rows() * (8 + 8 * std::ssize(no_payoffs_));
    // While the table grows, it is held three times over.
    const double needed = 1.25 * static_cast<double>(kept) +
                          std::max(3.0 * static_cast<double>(table_.bytes()),
                                   options_.later_memory * static_cast<double>(kept));
    // Asking the system takes longer than checking a small model.
    constexpr double surely_fits = 1 << 20;
    if (needed > surely_fits && !memory_) memory_ = available_memory(sharers_);
    if (memory_ && needed > static_cast<double>(*memory_)) {
      refuse(fmt::format("the {} of memory that a rank has on {}", format_size(*memory_),
                         host_name()));
    }
    if (std::max<std::int64_t>(model_.transitions(), slots) > most_transitions) {
      refuse("the 32-bit numbers of a rank");
    }
  }

  [[noreturn]] void refuse(std::string_view limit) const {
    throw InputError(
        "",
        fmt::format("the model outgrows {}: about {} states are found, with no end yet", limit,
                    format_count(found_by_all())),
        "spread the job over more nodes, ask for more memory, or shrink the model");
  }

  Comm& comm_;
  Group& group_;
  Rounds rounds_;
  Ownership ownership_;
  System& system_;
  const ExploreOptions& options_;
  std::int64_t& next_pause_;
  int words_;
  int sharers_;
  std::optional<std::int64_t> memory_;

  Array<Word> states_;
  Index initial_states_ = 0;
  Model model_;
  Index known_ = 0;
  StateTable table_;
  Array<Word> ghosts_;
  Array<Index> ghost_owners_;
  std::vector<std::vector<Index>> read_by_;
  std::vector<std::vector<Word>> outbox_;
  std::size_t reported_transitions_ = 0;
  Stopwatch since_report_;
  std::optional<std::int64_t> next_review_;
  bool is_cut_short_ = false;  // of its initial states

  Array<Word> successors_;
  std::array<std::uint64_t, 2 * batch_states> hashes_{};
  Choices choices_;
  std::vector<double> no_payoffs_;
};

}  // namespace

Space explore(Comm& comm, System& system, const ExploreOptions& options) {
  const auto phase = comm.phase(Profile::Phase::explore);
  auto group = std::make_unique<Group>(comm, options.poll);
  Ownership ownership;
  std::optional<std::int64_t> first_review;
  if (comm.size() > 1 && system.start_over()) {
    first_review = options.least_shared;
  } else if (comm.size() > 1) {
    ownership = {std::vector(system.words(), ~Word{0}), comm.size()};
  }
  // Each review comes later than the last, so all starts together cost less than the search.
  for (std::int64_t next_pause = options.first_pause;; system.start_over()) {
    Search search(*group, system, options, ownership, next_pause);
    std::optional<Ownership> better = search.run(first_review);
    if (!better) return std::move(search).finish(std::move(group));
    ownership = std::move(*better);
    first_review = ownership.is_shared() ? std::optional{search.next_review()} : std::nullopt;
  }
}

}  // namespace dist::markov
