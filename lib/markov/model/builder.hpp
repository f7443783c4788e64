#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "markov/model/row_sharing.hpp"

namespace dist::markov {

// A row whose sum is this close to 1 is rescaled; any other is refused, unless `normalize` is set.
inline constexpr double row_sum_slack = 1e-5;

// Refuses a model that `blocks` blocks cannot number with 32 bits.
void check_index_limits(const std::string& source, const ModelSize& size, int blocks);

// The uniform rate for a model whose fastest row leaves its state at this rate. The margin gives
// every row a self-loop, which makes the chain aperiodic.
inline double uniform_rate_above(double fastest) { return fastest > 0 ? 1.0625 * fastest : 1; }

// How a message on a faulty row, or on a state without rows, points the user to it.
struct FaultSite {
  std::string state;   // as the user calls it: 7, or 'low stock'; empty for its number
  std::string action;  // likewise
  std::string where;   // the file, or file and line
  std::string remedy;  // if the source knows a better one than the usual
};

struct BuildOptions {
  Sense objective = Sense::minimize;  // whether payoffs are costs or rewards
  bool normalize = false;             // rescale any row with a positive sum
  std::vector<bool> terminal;         // for each state of the block, or empty for none
  // If positive, the entries are the rates of a continuous-time model, and the rows become those
  // of its uniformised chain. It must exceed each row's rate of leaving its state.
  double uniform_rate = 0;
  std::function<FaultSite(Index state, std::optional<Index> action)> locate =
      [](Index, std::optional<Index>) { return FaultSite{}; };
  // Called many times a second in a long build, which it may end by throwing.
  std::function<void()> pause = [] {};
};

// The one way to make a Model from outside data. It sorts each row, adds up repeated next states,
// drops zeros and rescales the row, and throws an InputError for what it cannot mend.
//
// Give the states in order, and each state's rows by ascending action. A row whose payoff is the
// worst infinity is unavailable, and is dropped. So are the rows of a terminal state.
class ModelBuilder {
 public:
  // `expected` is the size of the block; it only sizes the arrays.
  ModelBuilder(Index total_states, Index first_state, const ModelSize& expected,
               BuildOptions options);

  // A row is given entry by entry,
  void add_transition(Index next, double probability) { row_.push_back({next, probability}); }
  void end_row(Index action, double payoff);
  // or at once.
  void add_row(Index action, std::span<const Index> next_states,
               std::span<const double> probabilities, double payoff);

  void end_state();
  Model finish() &&;

 private:
  struct Entry {
    Index next;
    double probability;
  };

  Index state() const { return model_.first_state + model_.states(); }
  bool is_terminal() const {
    return !options_.terminal.empty() && options_.terminal[model_.states()];
  }
  bool is_wanted(Index action, double payoff) const;
  void require_unavailable(Index action, double payoff) const;
  void make_room(std::int64_t transitions);
  template <class Entries>
  bool add_if_plain(Index action, double payoff, std::int64_t count, const Entries& entry_at);
  void mend_and_add(Index action, double payoff);
  void uniformize();
  double checked_sum(Index action) const;
  [[noreturn]] void refuse_entries(Index action) const;
  [[noreturn]] void refuse(Index action, std::string_view subject, std::string_view fault,
                           std::string_view remedy) const;
  FaultSite site(std::optional<Index> action, std::string_view usual_remedy) const;

  Model model_;
  RowSharing sharing_;
  BuildOptions options_;
  std::vector<Entry> row_;
};

}  // namespace dist::markov
