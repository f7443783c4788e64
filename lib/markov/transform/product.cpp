#include "markov/transform/product.hpp"

#include <tsl/robin_map.h>

#include "base/machine.hpp"
#include "base/random.hpp"
#include "markov/model/builder.hpp"

namespace dist::markov {

// Breadth first, in rounds. Until the end, a ghost pair is the complement of its place in ghosts_.
class Product::Search {
 public:
  Search(Product& product, const Block& original)
      : product_(product),
        original_(original),
        ranks_(original.comm().size()),
        homes_(ranks_ > 1 ? original.slots.count : 0),
        ghosts_of_rank_(ranks_),
        read_by_(ranks_),
        outgoing_(ranks_) {
    for (Index state = 0; ranks_ > 1 && state < original.states(); ++state)
      homes_[state] = {original.comm().rank(), state};
    if (ranks_ > 1) original.layout->publish(original.layout->boundary(), std::span(homes_));
  }

  Subdomain run(std::span<const Index> seeds, Rows rows, const StepsOf& steps_of) && {
    for (const Index seed : seeds) number_of(seed, 0);
    if (rows == Rows::mixed) product_.first_step_.push_back(0);
    for (Rounds rounds(original_.group()); rounds.go_on();) {
      const Index first = model_.states();
      rounds.guarded([&] {
        while (has_more() && model_.states() - first < rounds.quantum()) expand(rows, steps_of);
        require_room();
      });
      rounds.report(model_.states() - first, has_more());
      if (ranks_ == 1) {
        rounds.end_alone();
        continue;
      }
      const auto incoming = rounds.trade(std::exchange(outgoing_, decltype(outgoing_)(ranks_)));
      for (int rank = 0; rank < ranks_; ++rank) {
        for (const auto [state, memory] : incoming[rank])
          read_by_[rank].push_back(number_of(state, memory));
      }
    }
    return finish();
  }

 private:
  struct Home {
    Index rank, place;
  };
  static constexpr Index unknown = std::numeric_limits<Index>::min();
  // A few memories get a table each. Many are mostly stages or budgets, each in few states.
  static constexpr Index tabled_memories = 16;

  bool has_more() const { return model_.states() < std::ssize(product_.members_); }

  Index& entry_of(Index slot, Index memory) {
    if (memory >= tabled_memories) {
      const std::uint64_t key = scramble(static_cast<std::uint64_t>(memory) << 32 | slot);
      return hashed_.try_emplace(key, unknown).first.value();
    }
    if (tables_[memory].empty()) tables_[memory].assign(original_.slots.count, unknown);
    return tables_[memory][slot];
  }

  Index number_of(Index slot, Index memory) {
    Index& number = entry_of(slot, memory);
    if (number != unknown) return number;
    if (slot < original_.states()) {
      number = static_cast<Index>(product_.members_.size());
      product_.members_.push_back({slot, memory});
    } else {
      const auto [rank, state] = homes_[slot];
      number = ~static_cast<Index>(ghosts_.size());
      ghosts_.push_back({rank, ghosts_of_rank_[rank]++});
      outgoing_[rank].push_back({state, memory});
    }
    return number;
  }

  void expand(Rows rows, const StepsOf& steps_of) {
    const Member member = product_.members_[model_.states()];
    steps_.clear();
    steps_of(member, steps_);
    if (steps_.empty()) steps_.push_back({no_row, member.memory});
    for (const Step& step : steps_) {
      const auto add = [&](Index next, double chance) {
        model_.add_transition(next, rows == Rows::split ? 1 : std::max(chance, least_weight));
        if (rows != Rows::split) return;
        model_.end_row();
        product_.steps_.push_back(step);
      };
      if (step.row == no_row) add(model_.states(), step.share);
      for (const Index k : step.row == no_row ? Indices{} : original_.transitions_of(step.row))
        add(number_of(original_.next_slot[k], step.memory), step.share * original_.probability[k]);
      if (rows != Rows::split) product_.steps_.push_back(step);
      if (rows == Rows::chosen) model_.end_row();
    }
    if (rows == Rows::mixed) {
      model_.end_row();
      product_.first_step_.push_back(static_cast<Index>(product_.steps_.size()));
    }
    model_.end_state();
  }

  // Solving takes about as much again as has been built.
  void require_room() {
    const auto transitions = static_cast<std::int64_t>(model_.probability.size());
    if (transitions < next_check_) return;
    next_check_ = transitions + transitions / 4;
    check_index_limits("", {.transitions = next_check_}, 1);
    require_memory(32.0 * static_cast<double>(transitions),
                   "the product of the model and the memory of its property or policy",
                   ranks_on_node_);
  }

  Subdomain finish() {
    std::vector<Index> first_ghost(ranks_);
    std::exclusive_scan(ghosts_of_rank_.begin(), ghosts_of_rank_.end(), first_ghost.begin(),
                        model_.states());
    for (Index& next : std::span(model_.next_state).first(ranks_ > 1 ? model_.transitions() : 0)) {
      if (next < 0) next = first_ghost[ghosts_[~next].rank] + ghosts_[~next].place;
    }
    Layout layout(original_.group(), model_.states(), ghosts_of_rank_, std::move(read_by_));
    return {std::move(model_), std::move(layout)};
  }

  Product& product_;
  const Block& original_;
  int ranks_, ranks_on_node_ = original_.comm().ranks_on_my_node();
  std::vector<Home> homes_;   // for each slot of the original: its rank, and its state there
  std::vector<Home> ghosts_;  // for each ghost pair: its rank, and its place among that rank's
  std::vector<Index> ghosts_of_rank_;
  std::vector<std::vector<Index>> read_by_;
  std::vector<std::vector<Member>> outgoing_;
  std::array<Buffer<Index>, tabled_memories> tables_;
  tsl::robin_map<std::uint64_t, Index> hashed_;
  std::vector<Step> steps_;
  Model model_;
  std::int64_t next_check_ = 1 << 22;
};

Product::Product(const Block& original, std::span<const Index> seeds, Rows rows,
                 const StepsOf& steps_of) {
  const auto phase = original.comm().phase(Profile::Phase::graph);
  graph_.emplace(Search(*this, original).run(seeds, rows, steps_of));
}

Array<double> Product::by_row(std::span<const double> figures) const {
  Array<double> means(graph_->rows());
  for (Index row = 0; row < graph_->rows(); ++row) {
    means[row] = 0;
    for (const Step& step : steps_of(row)) {
      if (step.row != no_row && figures[step.row] != 0)
        means[row] += std::max(step.share * figures[step.row], least_weight);
    }
  }
  return means;
}

}  // namespace dist::markov
