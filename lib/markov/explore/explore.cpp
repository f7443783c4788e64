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
// A slow successor function ends its round early, so that signals are answered.
constexpr double longest_round_seconds = 0.25, seconds_a_report = 0.01;
constexpr std::int64_t most_transitions = max_index - (1 << 26);

// A rank looks up every successor in its own table, also those of other ranks, which become its
// ghosts. Each ghost is sent to its owner once, and the owner notes the order in which they come,
// so that no reply is needed.
class Search {
 public:
  Search(Group& group, System& system, const ExploreOptions& options, Ownership ownership)
      : comm_(group.comm()),
        group_(group),
        rounds_(group),
        ownership_(std::move(ownership)),
        system_(system),
        options_(options),
        words_(system.words()),
        memory_(available_memory(comm_.ranks_on_my_node())),
        read_by_(comm_.size()),
        outbox_(comm_.size()),
        choices_(words_, options.keep_actions, model_, successors_),
        no_payoffs_(system.payoff_kinds()) {
    model_.rewards.resize(system.payoff_kinds());
  }

  enum class End { complete, outgrew_one_rank, unbalanced, starved };

  // It gives up only for the reasons that `may_end` accepts.
  End run(const std::function<bool(End)>& may_end) {
    const bool may_outgrow = !ownership_.is_shared() && may_end(End::outgrew_one_rank);
    agree(comm_, [&] { add_initial_states(may_outgrow); });
    for (std::vector<std::vector<Word>> inbox; rounds_.go_on();) {
      if (may_outgrow || ownership_.is_shared()) {
        if (const std::optional<End> end = reason_to_end(); end && may_end(*end)) return *end;
      }
      rounds_.guarded([&] {
        for (int rank = 0; rank < std::ssize(inbox); ++rank) receive(rank, inbox[rank]);
        expand_round(rounds_.quantum());
      });
      inbox = rounds_.trade(std::exchange(outbox_, decltype(outbox_)(comm_.size())));
    }
    agree(comm_, [&] { report(); });
    return End::complete;
  }

  // About that many states, spread evenly over all that are known. The same on every rank.
  std::vector<Word> sample(std::int64_t count) const {
    const std::int64_t stride = 1 + allreduce(comm_, std::int64_t{known_}, Sum{}) / count;
    std::vector<Word> some;
    for (std::int64_t state = 0; state < known_; state += stride)
      some.insert(some.end(), &states_[state * words_], &states_[state * words_] + words_);
    return allgather_joined(comm_, some);
  }

  Space finish(std::unique_ptr<Group> group) && {
    table_ = {};
    Layout layout(group_, known_, number_ghosts(), std::move(read_by_));
    std::array<std::int64_t, 3> size{model_.states(), model_.rows(), model_.transitions()};
    allreduce(comm_, std::span{size}, Sum{});
    return {words_,
            std::move(states_),
            initial_states_,
            std::move(group),
            Subdomain(std::move(model_), std::move(layout)),
            {size[0], size[1], size[2]}};
  }

 private:
  struct Enough {};

  // It may stop once they are too many for one rank.
  void add_initial_states(bool may_outgrow) {
    std::int64_t seen = 0;
    try {
      system_.initial_states([&](const Word* state) {
        if (ownership_.owner(state) == comm_.rank()) {
          Index number = 0;
          look_up(state, 1, &number);
        }
        if (++seen % states_a_report == 0) report();
        if (may_outgrow && seen > options_.least_shared) throw Enough();
      });
    } catch (const Enough&) {  // NOLINT(bugprone-empty-catch): the first round sees their count
    }
    initial_states_ = known_;
  }

  // Collective.
  std::optional<End> reason_to_end() {
    // A round's messages cost about as much as this many states.
    constexpr std::int64_t states_a_round = 64, rounds_of_grace = 2000;
    constexpr double most_imbalance = 1.6;
    if (!ownership_.is_shared()) {
      const bool is_wide =
          known_ >= options_.least_shared && known_ - model_.states() >= options_.least_shared / 64;
      return group_.any(is_wide) ? std::optional{End::outgrew_one_rank} : std::nullopt;
    }
    if (rounds_.count() > rounds_of_grace + rounds_.total_work() / states_a_round)
      return End::starved;
    if (rounds_.total_work() < next_review_) return std::nullopt;
    next_review_ *= 2;
    const bool is_even = group_.max(known_) * comm_.size() < most_imbalance * group_.sum(known_);
    return is_even ? std::nullopt : std::optional{End::unbalanced};
  }

  void expand_round(std::int64_t quantum) {
    const Index first = model_.states();
    const auto has_more = [&] {
      return model_.states() < std::min<std::int64_t>(known_, first + quantum);
    };
    const Stopwatch watch;
    for (int batch = 1; has_more(); ++batch) {
      successors_.resize(0);
      const auto end = static_cast<Index>(std::min<std::int64_t>(known_, first + quantum));
      while (model_.states() < end && successors_.size() < batch_states * words_) expand_next();
      const std::size_t count = successors_.size() / words_;
      look_up(successors_.data(), count, model_.next_state.extend(count));
      if (model_.next_state.size() - reported_transitions_ > 4 * states_a_report) report();
      if (batch % 8 == 0 && watch.seconds() > longest_round_seconds) break;
    }
    if (since_report_.seconds() > seconds_a_report) report();
    rounds_.report(model_.states() - first, model_.states() < known_);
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
                    format_count(found_by_all())),
        "spread the job over more nodes, ask for more memory, or shrink the model");
  }

  Comm& comm_;
  Group& group_;
  Rounds rounds_;
  Ownership ownership_;
  System& system_;
  const ExploreOptions& options_;
  int words_;
  std::int64_t memory_;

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
  std::int64_t next_review_ = 1 << 20;  // of the balance

  Array<Word> successors_;
  std::array<std::uint64_t, 2 * batch_states> hashes_{};
  Choices choices_;
  std::vector<double> no_payoffs_;
};

}  // namespace

Space explore(Comm& comm, System& system, const ExploreOptions& options) {
  const auto phase = comm.phase(Profile::Phase::explore);
  using End = Search::End;
  constexpr std::int64_t walk_starts = 512;
  // With this many classes, a rank's share is within about a tenth of the mean.
  double classes_a_rank = 200;
  int reviews_left = 2;
  auto group = std::make_unique<Group>(comm, options.poll);
  const bool may_start_over = comm.size() > 1 && system.start_over();
  const Ownership by_all_bits(std::vector(system.words(), ~Word{0}), comm.size());
  Ownership ownership = may_start_over || comm.size() == 1 ? Ownership() : by_all_bits;
  for (bool is_final = !may_start_over;; system.start_over()) {
    Search search(*group, system, options, ownership);
    const End end = search.run(
        [&](End reason) { return !is_final && (reason != End::unbalanced || reviews_left > 0); });
    if (getenv("DEBUG") && comm.rank() == 0) fprintf(stderr, "end %d\n", int(end));
    if (end == End::complete) return std::move(search).finish(std::move(group));
    if (end == End::starved) {
      ownership = {};
      is_final = true;
    } else if (end == End::unbalanced && --reviews_left == 0) {
      ownership = by_all_bits;
    } else {
      ownership = choose_ownership(*group, system, search.sample(walk_starts), classes_a_rank);
      classes_a_rank *= 4;
    }
  }
}

}  // namespace dist::markov
