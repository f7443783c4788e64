#pragma once

#include <array>
#include <deque>
#include <map>

#include "markov/logic/evaluate.hpp"

namespace dist::logic {

// The bits of a state that an expression reads, word by word.
using Support = std::vector<Word>;

// Gathers a few runs of a state's bits into an index.
class Selector {
 public:
  // Empty if the support has more bits than that, or too many gaps.
  static std::optional<Selector> of(const Support& support, int most_bits);

  std::size_t entries() const { return std::size_t{1} << bits_; }
  std::size_t index(const Word* state) const {
    std::size_t index = 0;
    for (const Run& run : runs_) index |= (state[run.word] >> run.shift & run.mask) << run.place;
    return index;
  }
  // Writes the bits that give this index.
  void spread(std::size_t index, Word* state) const;

 private:
  struct Run {
    std::uint16_t word = 0, mask = 0;
    std::uint8_t shift = 0, place = 0;
  };
  std::array<Run, 3> runs_;
  std::uint8_t bits_ = 0;
};

// How a real expression becomes a float64: evaluate(), or a function of precise.hpp.
using Reading = double (*)(const Expr&, const Word*);

// An expression, compiled. One that reads few bits of the state is a table over those bits, whose
// entries are computed when they are first needed. Any other applies its operator to such terms.
class Term {
 public:
  double operator()(const Word* state) const {
    const double known = table_[selector_.index(state)];
    return known == known ? known : compute(state);
  }

 private:
  friend class Terms;
  struct Node {
    const Expr* expr;
    Reading reading;
    bool is_tabled;
    std::vector<Term> operands;
    std::vector<double> table;  // NaN where not yet computed; without a table, one NaN
  };

  double compute(const Word* state) const;

  Selector selector_;
  double* table_ = nullptr;
  const Node* node_ = nullptr;
};

// Makes terms, and holds their tables. It and the expressions must outlive them, and they serve
// one thread.
class Terms {
 public:
  explicit Terms(int words) : words_(words) {}

  Term compile(const Expr& expr, Reading reading = evaluate);
  Support support_of(const Expr& expr) const;

 private:
  int words_;
  std::deque<Term::Node> nodes_;
  std::map<Reading, std::map<const Expr*, Term>> compiled_;
  std::size_t table_entries_ = 0;
};

}  // namespace dist::logic
