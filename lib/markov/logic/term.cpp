#include "markov/logic/term.hpp"

#include <bit>
#include <limits>

namespace dist::logic {
namespace {

// A table of 64 KiB is still read faster than a few operators are applied.
constexpr int most_table_bits = 13;
constexpr std::size_t most_table_entries = 1 << 22;  // of all terms together

void add_support(const Expr& expr, Support& support) {
  if (expr.op == Op::variable) support[expr.field.word] |= expr.field.mask << expr.field.shift;
  for (const ExprPtr& operand : expr.operands) add_support(*operand, support);
}

}  // namespace

std::optional<Selector> Selector::of(const Support& support, int most_bits) {
  Selector selector;
  std::size_t runs = 0;
  for (std::size_t word = 0; word < support.size(); ++word) {
    for (Word rest = support[word]; rest != 0;) {
      const int shift = std::countr_zero(rest);
      const int length = std::countr_one(rest >> shift);
      if (runs == selector.runs_.size() || selector.bits_ + length > most_bits) return std::nullopt;
      const Word mask = (Word{1} << length) - 1;
      selector.runs_[runs++] = {static_cast<std::uint16_t>(word), static_cast<std::uint16_t>(mask),
                                static_cast<std::uint8_t>(shift), selector.bits_};
      selector.bits_ += length;
      rest &= ~(mask << shift);
    }
  }
  return selector;
}

void Selector::spread(std::size_t index, Word* state) const {
  for (const Run& run : runs_)
    Field{run.word, run.shift, run.mask}.set(state, index >> run.place & run.mask);
}

double Term::compute(const Word* state) const {
  const Expr& expr = *node_->expr;
  if (!node_->operands.empty()) {
    return evaluate_operator(expr, state, [&](std::size_t k) { return node_->operands[k](state); });
  }
  const double value = node_->reading(expr, state);
  if (node_->is_tabled) table_[selector_.index(state)] = value;
  return value;
}

Support Terms::support_of(const Expr& expr) const {
  Support support(words_);
  add_support(expr, support);
  return support;
}

Term Terms::compile(const Expr& expr, Reading reading) {
  if (expr.type != Type::real) reading = evaluate;
  std::map<const Expr*, Term>& compiled = compiled_[reading];
  if (const auto known = compiled.find(&expr); known != compiled.end()) return known->second;

  const int most_bits = table_entries_ < most_table_entries ? most_table_bits : 0;
  const std::optional<Selector> selector = Selector::of(support_of(expr), most_bits);
  Term term;
  term.selector_ = selector.value_or(Selector{});
  Term::Node& node = nodes_.emplace_back(Term::Node{&expr, reading, selector.has_value()});
  node.table.assign(term.selector_.entries(), std::numeric_limits<double>::quiet_NaN());
  table_entries_ += node.table.size();
  if (!selector && reading == evaluate) {
    for (const ExprPtr& operand : expr.operands) node.operands.push_back(compile(*operand));
  }
  term.table_ = node.table.data();
  term.node_ = &node;
  return compiled[&expr] = term;
}

}  // namespace dist::logic
