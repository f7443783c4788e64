#pragma once

#include <optional>
#include <vector>

#include "markov/explore/system.hpp"
#include "markov/input/prism/estimate.hpp"
#include "markov/input/prism/source.hpp"

namespace dist::prism {

using markov::Word;

enum class Type { boolean, integer, real };

// Where a variable lies in a state. It holds the variable's value less its lower bound.
struct Field {
  int word = 0;
  int shift = 0;
  Word mask = 0;

  Word of(const Word* state) const { return state[word] >> shift & mask; }
  void set(Word* state, Word bits) const { state[word] ^= (of(state) ^ bits) << shift; }
};

struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;

// A P, R, T or S operator. Its operands are `left` and `right` below.
struct Query {
  enum class Kind {
    next,          // the probability of `right` after one step
    until,         // of `left` until `right`
    reach_reward,  // the reward that is gathered before `right`
    cumulative,    // the reward of the first last_step steps, or of all
    instant,       // the state reward at last_step
    long_run,      // the mean reward a step; without rewards, the share of steps in `right`
  };
  static constexpr int no_rewards = -1, one_a_step = -2;

  Kind kind = Kind::until;
  bool maximize = true;
  bool negated = false;  // asks for the probability that the path formula fails
  int rewards = no_rewards;
  std::int64_t first_step = 0;
  std::optional<std::int64_t> last_step;
  std::optional<Op> relation;  // to the threshold; none for =?
  ExprPtr threshold;           // a literal
};

struct Exact;

// Booleans and integers are held as doubles too, which is exact up to 2^53.
struct Expr {
  Op op = Op::literal;
  Position at;
  std::vector<ExprPtr> operands;  // in parsed text, one that was left out is null
  std::string name;               // also of a function, a filter or a reward structure
  Type type = Type::boolean;
  double value = 0;  // of a literal, as float64 computes it; a variable's lower bound
  // A real literal as it was typed. Without `exact`, that is `value`.
  std::shared_ptr<const Exact> exact;
  Estimate estimate;
  Field field;
  std::shared_ptr<const Query> query;  // in parsed text, only `maximize` and `relation` are set
  bool names_optimum = false;          // Pmin or Pmax, not P

  // Set by make().
  bool needs_checker = false;
  int depth = 1;
  std::int64_t size = 1;

  bool is_literal() const { return op == Op::literal; }
};

// Refuses an expression that is too deep or too large.
ExprPtr make(Expr expr);
ExprPtr make(Op op, const Position& at, std::vector<ExprPtr> operands);
ExprPtr literal(Type type, double value, const Position& at = {});

std::string_view name_of(Type type);  // "an integer"

}  // namespace dist::prism
