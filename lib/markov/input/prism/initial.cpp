#include <cmath>
#include <set>
#include <unordered_map>

#include "markov/input/prism/program.hpp"
#include "markov/logic/evaluate.hpp"
#include "markov/logic/intervals.hpp"

namespace dist::prism {
namespace {

// Halves the variables' ranges, and drops a box of states as soon as interval arithmetic shows that
// a conjunct fails in all of it. Wide ranges take turns, so that none is walked through. Narrow
// ones are then settled one by one, since intervals miss holes such as x!=1.
class InitialSearch {
 public:
  InitialSearch(const Program& program, const Poll& poll)
      : program_(program), poll_(poll), tests_(program.variables.size()), state_(program.words) {
    for (int k = 0; const Variable& variable : program.variables) {
      number_of_name_[variable.name] = k++;
      box_.push_back({static_cast<double>(variable.low), static_cast<double>(variable.high)});
    }
    const auto cut = [&](int k, int bit) {
      if (program.variables[k].field.mask >> bit != 0) cuts_.push_back({k, bit});
    };
    constexpr int narrow_bits = 8;
    for (int bit = 32; bit-- > narrow_bits;) {
      for (int k = 0; k < std::ssize(box_); ++k) cut(k, bit);
    }
    for (int k = 0; k < std::ssize(box_); ++k) {
      for (int bit = narrow_bits; bit-- > 0;) cut(k, bit);
    }
    for (const Expr* conjunct : conjuncts_of(*program.initial)) {
      std::set<int> read;
      add_variables(*conjunct, read);
      for (const int variable : read) tests_[variable].push_back(conjunct);
    }
  }

  void run(const std::function<void(const Word*)>& add) {
    struct Frame {
      Bounds whole{};  // the range that this cut halves
      int halves_tried = 0;
    };
    bool has_found = false;
    std::vector<Frame> path(may_hold(*program_.initial) ? 1 : 0);
    while (!path.empty()) {
      if (path.size() > cuts_.size()) {
        path.pop_back();
        if (!holds_in_only_state()) continue;
        add(state_.data());
        has_found = true;
        fruitless_terms_ = 0;
        continue;
      }
      const auto [variable, bit] = cuts_[path.size() - 1];
      Frame& frame = path.back();
      Bounds& range = box_[variable];
      if (frame.halves_tried == 0) frame.whole = range;
      range = frame.whole;
      const double middle = range.low + static_cast<double>(Word{1} << bit);
      if (++frame.halves_tried == 1) {
        range.high = std::min(range.high, middle - 1);
      } else if (frame.halves_tried == 2 && middle <= range.high) {
        range.low = middle;
      } else {
        path.pop_back();
        continue;
      }
      const auto passes = [&](const Expr* test) { return may_hold(*test); };
      if (std::ranges::all_of(tests_[variable], passes)) path.emplace_back();
    }
    if (!has_found) {
      fail(program_.initial->at, "no state satisfies the init block",
           "check it against the variables' ranges");
    }
  }

 private:
  struct Cut {
    int variable, bit;
  };

  void add_variables(const Expr& expr, std::set<int>& read) {
    if (expr.op == Op::variable) read.insert(number_of_[&expr] = number_of_name_.at(expr.name));
    for (const ExprPtr& operand : expr.operands) add_variables(*operand, read);
  }

  Bounds range_of(const Expr& expr) const {
    if (expr.op == Op::variable) return box_[number_of_.at(&expr)];
    if (expr.op == Op::literal) return std::isnan(expr.value) ? anything : exactly(expr.value);
    return enclose_operator(expr, [&](std::size_t k) { return range_of(*expr.operands[k]); });
  }

  bool may_hold(const Expr& test) {
    spend(test.size);
    try {
      return range_of(test).high != 0;
    } catch (const InputError&) {
      spend(1000);
      return true;  // it is a fault only if a state that gets this far has it
    }
  }

  bool holds_in_only_state() {
    spend(program_.initial->size + std::ssize(box_));
    for (std::size_t k = 0; const Variable& variable : program_.variables) {
      variable.field.set(state_.data(), static_cast<std::int64_t>(box_[k++].low) - variable.low);
    }
    return evaluate(*program_.initial, state_.data()) != 0;
  }

  void spend(std::int64_t terms) {
    constexpr std::int64_t terms_between_polls = 1 << 20, most_fruitless_terms = 1'000'000'000;
    unpolled_terms_ += terms;
    if (unpolled_terms_ > terms_between_polls) {
      unpolled_terms_ = 0;
      if (poll_) throw_if_stop(poll_());
    }
    fruitless_terms_ += terms;
    if (fruitless_terms_ < most_fruitless_terms) return;
    fail(program_.initial->at,
         "the search for a state that satisfies the init block gave up after a billion steps",
         "narrow each variable in the block, as in x<=10, or give the variables initial values");
  }

  const Program& program_;
  const Poll& poll_;
  std::map<std::string, int> number_of_name_;
  std::unordered_map<const Expr*, int> number_of_;
  std::vector<Cut> cuts_;
  std::vector<std::vector<const Expr*>> tests_;  // for each variable: the conjuncts that read it
  std::vector<Bounds> box_;
  std::vector<Word> state_;
  std::int64_t unpolled_terms_ = 0, fruitless_terms_ = 0;
};

}  // namespace

void enumerate_initial_states(const Program& program, const std::function<void(const Word*)>& add,
                              const Poll& poll) {
  if (program.initial) {
    InitialSearch(program, poll).run(add);
    return;
  }
  std::vector<Word> state(program.words);
  for (const Variable& variable : program.variables) {
    variable.field.set(state.data(), variable.initial - variable.low);
  }
  add(state.data());
}

}  // namespace dist::prism
