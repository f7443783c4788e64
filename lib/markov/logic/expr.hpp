#pragma once

#include <optional>
#include <vector>

#include "markov/logic/estimate.hpp"
#include "markov/logic/ltl.hpp"
#include "markov/logic/position.hpp"
#include "markov/model/variables.hpp"

namespace dist::logic {

using markov::Field;
using markov::Word;

inline constexpr std::int64_t max_expression_size = 1'000'000;  // with its formulas expanded

enum class Type { boolean, integer, real };

struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;

// A bound on the rewards that a path has gathered when it meets its target.
struct RewardBound {
  int rewards;  // as in a Query
  Op relation;
  ExprPtr limit;  // a literal, rational and not negative

  bool is_upper() const { return relation == Op::less || relation == Op::at_most; }
};

// A probability or an expected reward, over the paths from a state. Its operands are `left` and
// `right` below.
struct Query {
  enum class Kind {
    next,          // the probability of `right` after one step
    until,         // of `left` until `right`
    budgeted,      // of the same, within `reward_bounds`
    reach_reward,  // the reward that is gathered before `right`
    cumulative,    // the reward over `duration`, or for ever
    instant,       // the state reward after `duration`
    long_run,  // the mean reward in a unit of time; without rewards, the share of time in `right`
    sequence,  // the probability of `formula`; with rewards, those gathered until it holds
  };
  static constexpr int no_rewards = -1, one_a_step = -2;
  static constexpr int first_atom = 2;  // those of `formula` follow the two operands

  Kind kind = Kind::until;
  bool maximize = true;
  bool is_ctl = false;   // asks whether some path satisfies the formula if `maximize`, or else all
  bool negated = false;  // asks for the probability that the path formula fails
  int rewards = no_rewards;
  // In steps, or in a ctmc's time: `right` counts once `wait` is over, and then for `duration`.
  double wait = 0;
  std::optional<double> duration;
  std::vector<RewardBound> reward_bounds;
  std::optional<Op> relation;  // to the threshold; none for =?
  ExprPtr threshold;           // a literal
  std::shared_ptr<const Ltl> formula;

  bool builds_states() const { return kind == Kind::sequence || kind == Kind::budgeted; }
  bool is_bounded() const { return wait > 0 || duration || kind == Kind::budgeted; }
  // The structures whose rewards it adds up, step by step.
  std::vector<int> summed_rewards() const;
};

struct Exact;

// A typed formula, whose names are resolved. Booleans and integers are held as doubles too, which
// is exact up to 2^53.
struct Expr {
  Op op = Op::literal;
  Position at;
  std::vector<ExprPtr> operands;
  std::string name;  // of a variable, a label or a filter; the text of an objective
  Type type = Type::boolean;
  double value = 0;  // of a literal, as float64 computes it; a variable's lower bound
  // A real literal as it was typed. Without `exact`, that is `value`.
  std::shared_ptr<const Exact> exact;
  Estimate estimate;
  Field field;
  std::shared_ptr<const Query> query;

  // Set by make().
  bool needs_checker = false;
  int depth = 1;
  std::int64_t size = 1;

  bool is_literal() const { return op == Op::literal; }
  bool is_ctl() const { return op == Op::query && query->is_ctl; }
  // Such a filter has the values of its first operand.
  bool is_print() const { return op == Op::filter && name.starts_with("print"); }
};

// Refuses an expression that is too deep or too large.
ExprPtr make(Expr expr);
ExprPtr make(Op op, const Position& at, std::vector<ExprPtr> operands);
ExprPtr literal(Type type, double value, const Position& at = {});

// Whether two expressions agree in all but their places, operands and queries.
bool is_same_node(const Expr& a, const Expr& b);
// Whether two that need no checker are the same throughout.
bool is_same_condition(const Expr& a, const Expr& b);

std::string_view name_of(Type type);  // "an integer"

}  // namespace dist::logic
