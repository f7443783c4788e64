#pragma once

#include "markov/check/automaton_product.hpp"
#include "markov/check/multi/aims.hpp"

namespace dist::markov::multi {

// The model on which every aim is a sum until the run ends. Its states are the pairs of the product
// with the automaton, and `ends`. A pair has a row to an end for each way in which a run can settle
// there for ever without paying a minimised reward. It lacks the rows after which no policy ends
// for certain, or keeps the limits that allow no amount.
class Flow {
 public:
  // Collective. The model has one initial state. With `is_for_policy`, the pairs go on where all
  // formulas are decided.
  Flow(const logic::LabelledModel& model, const Aims& aims, bool is_for_policy);

  // Whether any policy is left. If not, there is no model.
  bool has_policy() const { return product_.has_value(); }
  const logic::LabelledModel& model() const { return product_->model(); }
  const Block& graph() const { return model().graph; }
  // State 0 on the rank that has the initial state, also of the pairs, and of any product of them.
  std::span<const Index> start() const { return start_; }
  // Collective.
  Bounds at_start(std::span<const Bounds> values) const;

  bool is_end(Index state) const { return product_->product().member(state).memory > 0; }
  Index pair_of(Index state) const { return product_->product().member(state).state; }
  // Its row among the pairs', and as its memory the way to settle, from 1; or 0 to go on.
  Product::Step step_of(Index row) const { return product_->product().steps_of(row)[0]; }
  // For each row. A gain is infinite where a run settles before its target.
  std::vector<double> amounts(const Aim& aim) const;

  const AutomatonProduct& pairs() const { return pairs_; }
  // Whether no aim depends on the rest of the run. The only way to settle there is `once_over`.
  bool is_over(Index pair) const {
    return !has_totals_ && pairs_.automaton().is_final(pairs_.memory_after(pair));
  }
  static constexpr Index once_over = 1;
  const AutomatonProduct::Recurrence& patrol_of(Index way) const {
    return patrols_[way - once_over - 1];
  }
  Bits satisfied(Index pair, Index way) const;

 private:
  std::vector<double> rewards_of(const Aim& aim) const;
  void find_patrols(const std::vector<bool>& is_paid);
  void add_ways(Index pair, std::vector<Product::Step>& steps) const;
  void bar_dead_ends(std::vector<std::uint8_t>& is_barred) const;

  std::vector<Index> start_;
  bool has_totals_;
  AutomatonProduct pairs_;
  Bits required_ = 0;
  std::vector<AutomatonProduct::Recurrence> patrols_;
  std::optional<ProductModel> product_;
};

}  // namespace dist::markov::multi
