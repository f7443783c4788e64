#pragma once

#include "markov/check/product_model.hpp"
#include "markov/graph/end_components.hpp"
#include "markov/logic/automaton.hpp"

namespace dist::markov {

// A model in step with the automaton of some LTL formulas. A pair's memory is the automaton's state
// before it has read the pair's own state, so all of its rows lead on with the same one.
class AutomatonProduct {
 public:
  using Bits = logic::Automaton::Bits;
  // What becomes of a pair at which every formula is decided.
  enum class Decided { stays_put, goes_on };

  // Collective. `atoms` has each one's truth in each of the rank's states.
  AutomatonProduct(const logic::LabelledModel& model, std::span<const logic::Ltl> formulas,
                   std::span<const std::vector<std::uint8_t>> atoms, std::span<const Index> seeds,
                   Decided decided, Product::Rows rows = Product::Rows::chosen);

  const logic::Automaton& automaton() const { return automaton_; }
  const Product& product() const { return product_.product(); }
  const logic::LabelledModel& model() const { return product_.model(); }
  const Block& graph() const { return model().graph; }
  Index memory_after(Index pair) const { return memory_after(product().member(pair)); }

  // The maximal end components of some rows, including those of one pair. A policy that patrols one
  // meets all of its conditions infinitely often, and no other.
  struct Recurrence {
    static constexpr Index outside = -1;

    EndComponents components;     // those of two or more pairs
    std::vector<Index> staying;   // for each pair: a row within its component, or `outside`
    std::vector<Bits> met;        // for each pair in one: the conditions that this has
    std::vector<Bits> satisfied;  // and the formulas that a patrol satisfies
    std::vector<std::vector<Index>> towards;  // for each condition and pair that has it in `met`

    bool contains(Index pair) const { return staying[pair] != outside; }
  };
  // Collective. Calls visit(recurrence) for each set of harmful conditions, with the components of
  // the candidate rows that avoid those. Whichever formulas a policy can satisfy by staying in an
  // end component of candidates, the patrol of one that contains it satisfies too.
  void for_each_recurrence(const std::function<bool(Index pair, Index row)>& is_candidate,
                           const std::function<void(const Recurrence&)>& visit) const;

  // A patrol seeks the conditions in turn, and `sought` is the one whose turn it was. Returns the
  // row to take, and the one whose turn it is now.
  std::pair<Index, int> patrol(const Recurrence& recurrence, Index pair, int sought) const;

 private:
  Index memory_after(Product::Member member) const {
    return automaton_.next(member.memory, letter_of_[member.state]);
  }
  Bits conditions_at(Index pair) const {
    return automaton_.conditions_in(letter_of_[product().member(pair).state]);
  }
  logic::Automaton read_letters(const Block& graph, std::span<const logic::Ltl> formulas,
                                std::span<const std::vector<std::uint8_t>> atoms);
  Recurrence recurrence_of(const std::vector<bool>& is_candidate) const;

  std::vector<Index> letter_of_;  // for each state
  logic::Automaton automaton_;
  ProductModel product_;
};

}  // namespace dist::markov
