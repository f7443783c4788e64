#pragma once

#include <bit>
#include <unordered_map>

#include "markov/model/model.hpp"

namespace dist::markov {

// Stores identical rows once while a block is built. Where the next state depends only on the
// choice, as in savings and order-up-to models, nearly all rows are repeats.
//
// Sharing costs a look-up for each row of every backup, so it begins only once a sample shows that
// most transitions are repeats. Other models pay for hashing a sample of their rows, which thins
// out as they grow.
class RowSharing {
 public:
  // A smaller block is never shared.
  explicit RowSharing(Index least_rows = 1024) : least_rows_(least_rows) {}

  // In place of Model::end_row(), for the `length` transitions that follow the stored ones. The
  // model's arrays of transitions may be longer than that, and never shrink.
  [[gnu::always_inline]] void end_row(Model& model, Index length, Index action, double payoff) {
    const Indices row{model.first_transition.back(), model.first_transition.back() + length};
    nominal_transitions_ += length;
    model.action.push_back(action);
    model.payoff.push_back(payoff);
    if (!model.distribution.empty()) return add_shared(model, row);
    model.first_transition.push_back(row.last);
    if (least_rows_ == max_index || length == 0) return;
    if (is_sampled(model, row)) sample(model, row);
    if (nominal_transitions_ >= enough_transitions_ && model.rows() >= least_rows_)
      begin_sharing(model);
  }
  // The same for a model whose arrays end with the row, and so end with the stored rows afterwards.
  void end_last_row(Model& model, Index action, double payoff) {
    end_row(model, model.transitions() - model.first_transition.back(), action, payoff);
    model.next_state.resize(model.first_transition.back());
    model.probability.resize(model.first_transition.back());
  }

 private:
  // The sample goes by content, so it holds all copies of a row or none.
  bool is_sampled(const Model& model, Indices row) const {
    constexpr std::uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15;
    const Index middle = row.first + row.size() / 2;
    const auto chance = std::bit_cast<std::uint64_t>(model.probability[middle]);
    const std::uint64_t mixed = (model.next_state[middle] + chance + (chance >> 32)) * golden_ratio;
    return (mixed >> 32) * sample_period_ >> 32 == 0;
  }
  void add_shared(Model& model, Indices row);
  void sample(Model& model, Indices row);
  void begin_sharing(Model& model);
  bool pays(const Model& model) const;
  void end_sharing(Model& model);
  Index find_or_add(Model& model, Indices transitions);

  Index least_rows_;  // for the next decision
  std::int64_t nominal_transitions_ = 0;
  std::int64_t sample_period_ = 16;      // a power of 2
  std::int64_t enough_transitions_ = 0;  // for the distinct ones in the sample to be few
  std::unordered_map<std::uint64_t, Index> distribution_by_hash_;
};

}  // namespace dist::markov
