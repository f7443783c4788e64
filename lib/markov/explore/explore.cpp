#include "markov/explore/explore.hpp"

#include <fmt/core.h>

#include <array>

#include "base/machine.hpp"
#include "base/stopwatch.hpp"
#include "base/units.hpp"
#include "markov/explore/state_table.hpp"
#include "parallel/collective/collective.hpp"
#include "parallel/layout/layout.hpp"

namespace dist::markov {
namespace {

// Enough lookups at once to hide the latency of memory, and few enough to stay in the first cache.
constexpr std::size_t batch_states = 256;
constexpr Index longest_round = 1 << 18;
// A slow successor function ends its round early, so that signals are answered.
constexpr double longest_round_seconds = 0.25;
constexpr std::int64_t most_transitions = max_index - (1 << 26);

// A rank looks up every successor in its own table, also those of other ranks, which become its
// ghosts. Each ghost is sent to its owner once, and the owner notes the order in which they come,
// so that no reply is needed.
class Search {
 public:
  Search(Comm& comm, System& system, const ExploreOptions& options)
      : comm_(comm),
        group_(std::make_unique<Group>(comm, options.poll)),
        system_(system),
        options_(options),
        words_(system.words()),
        memory_(available_memory(comm.ranks_on_my_node())),
        read_by_(comm.size()),
        outbox_(comm.size()),
        choices_(words_, options.keep_actions, model_, successors_),
        no_payoffs_(system.payoff_kinds()) {
    model_.rewards.resize(system.payoff_kinds());
  }

  Space run() && {
    agree(comm_, [&] { add_initial_states(); });
    round_starts_.push_back(0);
    std::vector<std::vector<Word>> inbox;
    for (bool is_busy = true; is_busy;) {
      agree(comm_, [&] {
        for (int rank = 0; rank < std::ssize(inbox); ++rank) receive(rank, inbox[rank]);
        round_starts_.push_back(known_);
        expand_round();
      });
      const bool has_sent = std::ranges::any_of(outbox_, [](auto& to) { return !to.empty(); });
      inbox = all_to_all(comm_, std::exchange(outbox_, decltype(outbox_)(comm_.size())));
      is_busy = allreduce(comm_, int{has_sent || model_.states() < known_}, Max{}) != 0;
    }
    table_ = {};
    Layout layout(*group_, known_, number_ghosts(), std::move(read_by_));
    std::array<std::int64_t, 3> size{model_.states(), model_.rows(), model_.transitions()};
    allreduce(comm_, std::span{size}, Sum{});
    return {words_,
            std::move(states_),
            initial_states_,
            std::move(group_),
            Subdomain(std::move(model_), std::move(layout)),
            std::move(round_starts_),
            {size[0], size[1], size[2]}};
  }

 private:
  int owner_of(std::uint64_t hash) const {
    return static_cast<int>((hash & 0xffff'ffff) * comm_.size() >> 32);
  }

  void add_initial_states() {
    std::int64_t seen = 0;
    system_.initial_states([&](const Word* state) {
      if (owner_of(hash_of(state, words_)) == comm_.rank()) {
        Index number = 0;
        look_up(state, 1, &number);
      }
      if (++seen % longest_round == 0) report();
    });
    initial_states_ = known_;
  }

  void expand_round() {
    const Index end = model_.states() + std::min(known_ - model_.states(), longest_round);
    const Stopwatch watch;
    for (int batch = 1; model_.states() < end; ++batch) {
      successors_.resize(0);
      while (model_.states() < end && successors_.size() < batch_states * words_) expand_next();
      const std::size_t count = successors_.size() / words_;
      look_up(successors_.data(), count, model_.next_state.extend(count));
      if (model_.next_state.size() - reported_transitions_ > 4 * longest_round) report();
      if (batch % 8 == 0 && watch.seconds() > longest_round_seconds) break;
    }
    report();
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
        const int owner = owner_of(hashes_[k]);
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

  void report() {
    group_->spend(Group::usual_period);
    options_.on_progress(known_);
    reported_transitions_ = model_.next_state.size();
    const std::int64_t slots = known_ + std::ssize(ghost_owners_);
    const std::int64_t kept = slots * (8 * words_ + 4) + std::int64_t{12} * model_.transitions() +
                              model_.rows() * (8 + 8 * std::ssize(no_payoffs_));
    // While the table grows, it is held three times over.
    const double needed = 1.25 * static_cast<double>(kept) +
                          std::max(3.0 * static_cast<double>(table_.bytes()),
                                   options_.later_memory * static_cast<double>(kept));
    if (needed > static_cast<double>(memory_)) {
      refuse(
          fmt::format("the {} of memory that a rank has on {}", format_size(memory_), host_name()));
    }
    if (std::max<std::int64_t>(model_.transitions(), slots) > most_transitions) {
      refuse("the 32-bit numbers of a rank");
    }
  }

  [[noreturn]] void refuse(std::string_view limit) const {
    throw InputError(
        "",
        fmt::format("the model outgrows {}: about {} states are found, with no end yet", limit,
                    format_count(std::int64_t{known_} * comm_.size())),
        "spread the job over more nodes, ask for more memory, or shrink the model");
  }

  Comm& comm_;
  std::unique_ptr<Group> group_;
  System& system_;
  const ExploreOptions& options_;
  int words_;
  std::int64_t memory_;

  Array<Word> states_;
  Index initial_states_ = 0;
  Model model_;
  std::vector<Index> round_starts_;
  Index known_ = 0;
  StateTable table_;
  Array<Word> ghosts_;
  Array<Index> ghost_owners_;
  std::vector<std::vector<Index>> read_by_;
  std::vector<std::vector<Word>> outbox_;
  std::size_t reported_transitions_ = 0;

  Array<Word> successors_;
  std::array<std::uint64_t, 2 * batch_states> hashes_{};
  Choices choices_;
  std::vector<double> no_payoffs_;
};

}  // namespace

Space explore(Comm& comm, System& system, const ExploreOptions& options) {
  const auto phase = comm.phase(Profile::Phase::explore);
  return Search(comm, system, options).run();
}

}  // namespace dist::markov
