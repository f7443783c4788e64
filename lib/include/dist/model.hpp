#pragma once

#include <cstdint>
#include <dist/communicator.hpp>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dist {

enum class Payoff { cost, reward };  // by default, costs are minimised and rewards maximised

struct ModelOptions {
  Payoff payoff = Payoff::cost;
  bool rates = false;      // the weights are the rates of a continuous-time model
  bool normalize = false;  // rescale rows whose sum is not 1, instead of refusing them
  std::vector<std::string> terminal = {};  // labels of the states where the process ends
  StopCheck should_stop = {};
};

// The [model] keys of the command that say how a file is read, with their values as its flags take
// them: {{"separator", ";"}, {"columns.state", "from"}, {"terminal", "won"}, {"terminal", "lost"}}.
// "criterion" and "goal" are needed only to reach a PRISM label, or for a table with no payoffs.
// With "criterion" and "horizon", a model that would not fit once solved is refused unread.
using FileKeys = std::multimap<std::string, std::string>;

// Takes the rows of the states first(), ..., last() - 1. A row is a state and one of its actions.
class DIST_API Block {
 public:
  virtual std::int64_t first() const = 0;
  virtual std::int64_t last() const = 0;

  // Optional, before all rows or each run of them: it saves copies, and checks the memory.
  virtual void reserve(std::int64_t rows, std::int64_t transitions) = 0;
  // Rows come by ascending state, then action. Next states may come in any order, and may repeat. A
  // cost of infinity, a reward of minus infinity, or having no weight makes the action unavailable.
  virtual void add(std::int64_t state, std::int32_t action, double payoff,
                   std::span<const std::int32_t> next_states, std::span<const double> weights) = 0;

 protected:
  ~Block() = default;
};

// Takes the actions of one state. Each action is followed by its outcomes.
class DIST_API Choices {
 public:
  virtual void add_action(std::string_view label, double payoff) = 0;
  virtual void add_outcome(std::span<const std::int64_t> next_state, double probability) = 0;

 protected:
  ~Choices() = default;
};

// A matrix of compressed sparse rows, each a distribution or empty. Columns may come in any order,
// and may repeat.
struct Shock {
  std::span<const std::int64_t> row_starts;  // and one past the last
  std::span<const std::int32_t> columns;
  std::span<const double> probabilities;
  std::int64_t width = 0;
};

// One of the arrays whose sum is a table of all states and actions. It has an item for each state,
// for each action, for both (state after state), or just one.
template <class T>
struct Term {
  std::span<const T> items;
  bool by_state = true;
  bool by_action = true;
};

// A Markov decision process. It never changes, and copies share it. Each rank of its communicator
// holds one block of the states, and all that is not a plain count is then collective. Without a
// communicator, several threads may use one model at once.
class DIST_API Model {
 public:
  // Any format that `dist vi-solve` reads. While a model in the PRISM language is explored,
  // `on_explored` sees this rank's count of states many times a second.
  static Model read(const std::string& path, const FileKeys& keys = {},
                    const Communicator& comm = {}, const StopCheck& should_stop = {},
                    const std::function<void(std::int64_t)>& on_explored = {});

  // Each rank calls `fill` once, for its share of the states, unless that is empty.
  static Model from_blocks(std::int64_t states, const std::function<void(Block&)>& fill,
                           const ModelOptions& options = {}, const Communicator& comm = {});

  // A choice, and then a shock: the next state is drawn from row after(state, action) of the
  // Kronecker product of `shock`, whose columns are the states. Each rank asks only about its own
  // states. An action is unavailable as in Block::add(); if by its payoff, `after` may be anything.
  using After = std::function<std::int64_t(std::int64_t state, std::int32_t action)>;
  using PayoffOf = std::function<double(std::int64_t state, std::int32_t action)>;
  static Model from_shocks(std::int32_t actions, const After& after, std::span<const Shock> shock,
                           const PayoffOf& payoff, const ModelOptions& options = {},
                           const Communicator& comm = {});
  // The same from arrays, which is faster. A column plus a row of payoffs is stored as just that.
  static Model from_shocks(std::int32_t actions, std::span<const Term<std::int64_t>> after,
                           std::span<const Shock> shock, std::span<const Term<double>> payoffs,
                           const ModelOptions& options = {}, const Communicator& comm = {});

  // The states that can be reached from `start`, all of its length. `step` is called once for each,
  // on the rank that holds it. A state that is given no action is terminal.
  using Step = std::function<void(std::span<const std::int64_t> state, Choices&)>;
  static Model explore(std::span<const std::int64_t> start, const Step& step, Payoff payoff,
                       const Communicator& comm = {}, const StopCheck& should_stop = {});

  // The same transitions, shared, with payoff(state, action) for each row of this rank's block.
  // They are copied only if other actions become unavailable, and never after from_shocks().
  Model with_payoff(const PayoffOf& payoff) const;
  Model with_payoff(std::span<const Term<double>> payoffs) const;

  std::int64_t states() const;
  std::int64_t actions() const;  // one more than the largest action
  std::int64_t transitions() const;

  // In the order of their numbers. A state of explore() is its integers, separated by commas.
  std::vector<std::string> state_labels() const;
  std::vector<std::string> action_labels() const;

  // What the command would warn of on reading the file. It is the same on every rank.
  const std::vector<std::string>& warnings() const;

  // The whole model, to store or to send. One that is spread over several ranks is refused.
  std::string to_bytes() const;
  static Model from_bytes(std::string_view bytes);

 private:
  friend struct Internals;
  struct State;
  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace dist
