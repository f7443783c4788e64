#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/machine.hpp"
#include "library/model.hpp"
#include "parallel/collective/collective.hpp"

namespace dist {
namespace {

constexpr std::int64_t rows_between_stop_checks = 1 << 14;
// Smaller blocks are built in less time than it takes to ask for the free memory.
constexpr std::int64_t transitions_worth_checking = 1 << 22;

// What the two kinds of block share: their states, and the check that rows come in order.
class OrderedBlock : public Block {
 public:
  OrderedBlock(Range states, library::Call& call) : states_(states), call_(call) {}
  virtual ~OrderedBlock() = default;

  std::int64_t first() const override { return states_.begin; }
  std::int64_t last() const override { return states_.end; }
  std::int64_t actions() const { return actions_; }

  void add(std::int64_t state, std::int32_t action, double payoff,
           std::span<const std::int32_t> next_states, std::span<const double> weights) override {
    if (state < latest_ || state >= last() || action < 0 || next_states.size() != weights.size()) {
      throw BadInput(fmt::format(
          "the row of state {}, action {} is out of place, or its lists differ in length\n  fix: "
          "give the states from {} to {} in order, with actions from 0",
          state, action, first(), last() - 1));
    }
    latest_ = state;
    actions_ = std::max(actions_, std::int64_t{action} + 1);
    try {
      if (++rows_ % rows_between_stop_checks == 0) throw_if_stop(call_.poll());
      take(state, action, payoff, next_states, weights);
    } catch (const Error& error) {
      library::throw_public(error);
    }
  }

 private:
  virtual void take(std::int64_t state, Index action, double payoff,
                    std::span<const Index> next_states, std::span<const double> weights) = 0;

  Range states_;
  library::Call& call_;
  std::int64_t latest_ = states_.begin;
  std::int64_t rows_ = 0;
  std::int64_t actions_ = 0;
};

// Passes rows to a ModelBuilder. A sound row whose payoff makes it unavailable is built too, so
// that with_payoff() can make it available.
class BuildingBlock final : public OrderedBlock {
 public:
  BuildingBlock(Index total, Range states, markov::BuildOptions options, library::Call& call)
      : OrderedBlock(states, call), total_(total), options_(std::move(options)) {}

  void reserve(std::int64_t rows, std::int64_t transitions) override {
    library::Call().run([&] {
      // Small pieces are checked in runs, each as if the next run were as large.
      unchecked_.rows += rows;
      unchecked_.transitions += transitions;
      if (unchecked_.transitions > transitions_worth_checking) {
        require_memory(16.0 * static_cast<double>(unchecked_.rows) +
                           12.0 * static_cast<double>(unchecked_.transitions),
                       "this block of the model");
        unchecked_ = {};
      }
      start({last() - first(), std::max(rows, 0L), std::max(transitions, 0L)});
    });
  }

  markov::Model finish() {
    end_states_before(last());
    markov::Model model = std::move(*builder_).finish();
    auto is_unavailable = unavailable_.begin();
    for (Index row = 0; row < model.rows(); ++row) {
      if (model.action[row] != markov::no_action && *is_unavailable++) model.payoff[row] = worst_;
    }
    return model;
  }

 private:
  void start(const markov::ModelSize& size) {
    if (!builder_) builder_.emplace(total_, static_cast<Index>(first()), size, options_);
  }

  void end_states_before(std::int64_t state) {
    start({});
    for (; current_ < state; ++current_) builder_->end_state();
  }

  bool is_sound(std::span<const Index> next_states, std::span<const double> weights) const {
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    return std::ranges::all_of(next_states,
                               [&](Index next) { return 0 <= next && next < total_; }) &&
           std::ranges::all_of(weights, [](double weight) { return weight >= 0; }) &&
           (options_.normalize ? std::isfinite(sum) : std::abs(sum - 1) <= markov::row_sum_slack);
  }

  void take(std::int64_t state, Index action, double payoff, std::span<const Index> next_states,
            std::span<const double> weights) override {
    end_states_before(state);
    const bool has_rates = options_.uniform_rate > 0;
    if (options_.terminal[state - first()]) return;
    if (!has_rates && std::ranges::all_of(weights, [](double weight) { return weight == 0; }))
      return;
    if (payoff == worst_ && (has_rates || !is_sound(next_states, weights))) return;
    unavailable_.push_back(payoff == worst_);
    builder_->add_row(action, next_states, weights, payoff == worst_ ? 0 : payoff);
  }

  Index total_;
  markov::BuildOptions options_;
  double worst_ = options_.objective == markov::Sense::minimize ? INFINITY : -INFINITY;
  std::optional<markov::ModelBuilder> builder_;
  markov::ModelSize unchecked_;
  std::int64_t current_ = first();
  std::vector<bool> unavailable_;  // for each row that was built, but those of terminal states
};

// Holds rows of rates until the ranks know the fastest of all.
class RateBlock final : public OrderedBlock {
 public:
  using OrderedBlock::OrderedBlock;

  void reserve(std::int64_t /*rows*/, std::int64_t /*transitions*/) override {}
  double fastest() const { return fastest_; }

  void pass_to(Block& block) const {
    block.reserve(std::ssize(rows_), std::ssize(rates_));
    for (std::size_t start = 0; const auto& [state, action, payoff, count] : rows_) {
      block.add(state, action, payoff, std::span(next_states_).subspan(start, count),
                std::span(rates_).subspan(start, count));
      start += count;
    }
  }

 private:
  void take(std::int64_t state, Index action, double payoff, std::span<const Index> next_states,
            std::span<const double> rates) override {
    rows_.emplace_back(state, action, payoff, rates.size());
    next_states_.insert(next_states_.end(), next_states.begin(), next_states.end());
    rates_.insert(rates_.end(), rates.begin(), rates.end());
    double leaving = 0;
    for (std::size_t i = 0; i < rates.size(); ++i)
      leaving += next_states[i] == state ? 0 : rates[i];
    if (std::isfinite(payoff) && std::isfinite(leaving)) fastest_ = std::max(fastest_, leaving);
  }

  std::vector<std::tuple<std::int64_t, Index, double, std::size_t>> rows_;
  std::vector<Index> next_states_;
  std::vector<double> rates_;
  double fastest_ = 0;
};

}  // namespace

Model Model::from_blocks(std::int64_t states, const std::function<void(Block&)>& fill,
                         const ModelOptions& options, const Communicator& comm) {
  library::Call call(options.should_stop);
  return call.run([&] {
    library::Ranks ranks(comm);
    Comm& group = ranks.comm();
    if (allreduce(group, states, Min{}) != allreduce(group, states, Max{}) || states < 1) {
      throw BadInput("a model needs a number of states from 1, which is the same on every rank");
    }
    markov::check_index_limits("", {.states = states}, 1);
    const Range range = block_of(states, group.rank(), group.size());
    formats::NamedModel model;
    markov::BuildOptions how = library::begin_model(group, options, range, model);
    const auto ask = [&](Block& block) {
      if (range.size() > 0) call.call_back([&] { fill(block); });
    };

    RateBlock rates(range, call);
    if (options.rates) {
      agree(group, [&] { ask(rates); });
      model.uniform_rate = markov::uniform_rate_above(allreduce(group, rates.fastest(), Max{}));
      how.uniform_rate = model.uniform_rate;
    }
    BuildingBlock block(static_cast<Index>(states), range, std::move(how), call);
    agree(group, [&] {
      options.rates ? call.call_back([&] { rates.pass_to(block); }) : ask(block);
      model.block = block.finish();
    });
    const problem::Model offered = problem::take_model(group, std::move(model));
    return library::publish(group, without_unavailable_rows(group, offered),
                            {.communicator = comm, .actions = block.actions()});
  });
}

}  // namespace dist
