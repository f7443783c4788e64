#pragma once

#include <span>

#include "markov/input/prism/source.hpp"
#include "markov/logic/term.hpp"

namespace dist::prism {

// Evaluates all guards of a model at once, as a set of bits.
//
// Most conjuncts of a guard read one or two variables. Those that read the same few bits share a
// table, whose entry is the set of guards that they do not rule out. So a state takes one lookup
// for each table, however many guards there are. The other conjuncts are evaluated one by one, and
// only for the guards that are left.
class Guards {
 public:
  Guards(std::span<const Expr* const> guards, Terms& terms);

  // Bit k is set if guard k holds. The result lasts until the next call.
  std::span<const Word> evaluate(const Word* state);

 private:
  struct Conjunct {
    std::size_t guard;
    const Expr* expr;
  };
  struct Group {
    Support support;
    std::vector<Conjunct> conjuncts;
  };
  struct Table {
    Selector selector;
    std::vector<Word> sets;
  };

  void tabulate(const Group& group, int most_bits, Terms& terms);
  void leave_over(const Conjunct& conjunct, Terms& terms);

  std::size_t words_;  // of a set of guards
  std::vector<Word> every_guard_;
  std::vector<Table> tables_;
  std::vector<Word> has_rest_;
  std::vector<std::vector<Term>> rest_;  // for each guard
  std::vector<const Word*> entries_;
  std::vector<Word> holding_;
};

}  // namespace dist::prism
