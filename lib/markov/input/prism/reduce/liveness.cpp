#include "markov/input/prism/reduce/liveness.hpp"

#include <ranges>
#include <unordered_map>
#include <valarray>

#include "markov/logic/evaluate.hpp"
#include "markov/logic/intervals.hpp"

namespace dist::prism {
namespace {

using Bits = std::valarray<Word>;

bool has_any(const Bits& bits) { return bits.max() != 0; }

// What holds of an expression in every state.
class Facts {
 public:
  struct Of {
    Bits reads;
    Bounds range;
    bool is_total = true;  // it cannot fail
  };

  explicit Facts(const Program& program) : program_(program) {
    for (const Variable& variable : program.variables) named_[variable.name] = &variable;
  }

  Bits none() const { return Bits(Word{0}, program_.words); }
  Bits bits_of(Field field) const {
    Bits bits = none();
    bits[field.word] = field.mask << field.shift;
    return bits;
  }

  const Of& operator[](const Expr& expr) {
    const auto known = facts_.find(&expr);
    return known != facts_.end() ? known->second : facts_[&expr] = work_out(expr);
  }

  bool is_safe(const Assignment& assignment) {
    const Variable& variable = program_.variables[assignment.variable];
    const Of& value = (*this)[*assignment.value];
    return value.is_total && value.range.low >= static_cast<double>(variable.low) &&
           value.range.high <= static_cast<double>(variable.high);
  }

 private:
  Of work_out(const Expr& expr) {
    if (expr.is_literal()) return {none(), exactly(expr.value), std::isfinite(expr.value)};
    if (expr.op == Op::variable)
      return {bits_of(expr.field), {expr.value, static_cast<double>(named_.at(expr.name)->high)}};
    Of facts{none(), anything};
    for (const ExprPtr& operand : expr.operands) {
      facts.reads |= (*this)[*operand].reads;
      facts.is_total &= (*this)[*operand].is_total;
    }
    const auto range_of = [&](std::size_t k) { return (*this)[*expr.operands[k]].range; };
    try {
      if (facts.is_total) facts.range = enclose_operator(expr, range_of);
    } catch (const InputError&) {
      facts.range = anything;
    }
    facts.is_total = facts.range.low > -0x1p53 && facts.range.high < 0x1p53;
    return facts;
  }

  const Program& program_;
  std::unordered_map<std::string_view, const Variable*> named_;
  std::unordered_map<const Expr*, Of> facts_;
};

// The data flow between the values of one control variable.
class Flow {
 public:
  Flow(const Program& program, const Observations& observed, Facts& facts, const Variable& control)
      : program_(program),
        facts_(facts),
        control_(control),
        others_(~facts.bits_of(control.field)),
        state_(program.words),
        live_(control.high - control.low + 1, facts.bits_of(control.field)) {
    for (at_ = 0; at_ < std::ssize(live_); ++at_) {
      control.field.set(state_.data(), at_);
      for (const Expr* formula : observed.formulas) read(*formula, live_[at_]);
      for (const int structure : observed.rewards) {
        for (const RewardItem& item : program.rewards[structure]) {
          if (read(*item.guard, live_[at_]) != 0) read(*item.value, live_[at_]);
        }
      }
      for (const Module& module : program.modules) {
        for (const Command& command : module.commands) {
          if (read(*command.guard, live_[at_]) == 0) continue;
          for (const Update& update : command.updates) add_step(update);
        }
      }
    }
  }

  // Commands that fire together count as steps of their own, which only adds live variables.
  std::vector<Bits> solve() && {
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      Bits anywhere = facts_.none();
      for (const Bits& bits : live_) anywhere |= bits;
      for (const Step& step : std::views::reverse(steps_)) {
        const Bits& after = step.to < 0 ? anywhere : live_[step.to];
        Bits before = after & step.kept;
        for (const auto& [written, sources] : step.copies) {
          if (has_any(written & after)) before |= sources;
        }
        has_grown |= has_any(before & ~live_[step.from]);
        live_[step.from] |= before;
      }
    }
    return std::move(live_);
  }

 private:
  struct Step {
    std::int64_t from, to;  // -1 for any value
    Bits kept;
    std::vector<std::pair<Bits, Bits>> copies;  // a variable, and what its update reads
  };

  void add_step(const Update& update) {
    read(*update.probability, live_[at_]);
    Step step{at_, at_, ~facts_.none()};
    for (const Assignment& assignment : update.assignments) {
      const Variable& variable = program_.variables[assignment.variable];
      Bits sources = facts_.none();
      const std::optional<double> value = read(*assignment.value, sources);
      if (!facts_.is_safe(assignment)) live_[at_] |= sources;
      step.kept &= ~facts_.bits_of(variable.field);
      if (has_any(sources)) step.copies.emplace_back(facts_.bits_of(variable.field), sources);
      if (&variable != &control_) continue;
      const double place = value.value_or(-infinity) - static_cast<double>(control_.low);
      step.to = place >= 0 && place < static_cast<double>(live_.size())
                    ? static_cast<std::int64_t>(place)
                    : -1;
    }
    steps_.push_back(std::move(step));
  }

  // Adds what the expression reads at the control's present value, and returns its value if that
  // settles it.
  std::optional<double> read(const Expr& expr, Bits& reads) {
    const Facts::Of& facts = facts_[expr];
    if (facts.is_total && !has_any(facts.reads & others_)) return evaluate(expr, state_.data());
    const bool reads_control = has_any(facts.reads & ~others_);
    if (reads_control && (expr.op == Op::all || expr.op == Op::any))
      return read_junction(expr, reads);
    if (reads_control && expr.op == Op::choose) {
      if (const std::optional<double> test = read(*expr.operands[0], reads))
        return read(*expr.operands[*test != 0 ? 1 : 2], reads);
    }
    if (!reads_control) reads |= facts.reads;
    for (std::size_t k = 0; reads_control && k < expr.operands.size(); ++k)
      read(*expr.operands[k], reads);
    return std::nullopt;
  }

  std::optional<double> read_junction(const Expr& expr, Bits& reads) {
    const double decisive = expr.op == Op::any ? 1 : 0;
    Bits unless_decided = facts_.none();
    for (const ExprPtr& operand : expr.operands) {
      const bool may_fail = !facts_[*operand].is_total;
      // Whether it is reached, and so fails, depends on those before it.
      if (may_fail) reads |= unless_decided;
      if (read(*operand, may_fail ? reads : unless_decided) == decisive) return decisive;
    }
    reads |= unless_decided;
    return std::nullopt;
  }

  const Program& program_;
  Facts& facts_;
  const Variable& control_;
  Bits others_;
  std::vector<Word> state_;
  std::int64_t at_ = 0;  // the control's value, less its lower bound
  std::vector<Bits> live_;
  std::vector<Step> steps_;
};

// Small variables that several guards test by themselves, with the most tested first.
std::vector<const Variable*> control_variables(const Program& program, Facts& facts) {
  constexpr std::int64_t most_values = 64, most_steps = 1 << 16;
  std::map<std::pair<std::ptrdiff_t, Word>, int> tests;  // by word and bits
  std::int64_t steps = 0;
  for (const Module& module : program.modules) {
    for (const Command& command : module.commands) {
      steps += std::ssize(command.updates) + command.guard->size / 16;
      for (const Expr* conjunct : conjuncts_of(*command.guard)) {
        const Bits& reads = facts[*conjunct].reads;
        ++tests[{std::ranges::max_element(reads) - std::begin(reads), reads.sum()}];
      }
    }
  }
  const auto tests_of = [&](const Variable* variable) {
    return tests[{variable->field.word, variable->field.mask << variable->field.shift}];
  };
  std::vector<const Variable*> controls;
  for (const Variable& variable : program.variables) {
    if (variable.field.mask != 0 && variable.field.mask < most_values && tests_of(&variable) > 1)
      controls.push_back(&variable);
  }
  std::ranges::stable_sort(controls, std::greater{}, tests_of);
  std::int64_t spent = 0;
  std::erase_if(controls, [&](const Variable* control) {
    return (spent += steps * (control->high - control->low + 1)) > most_steps;
  });
  return controls;
}

}  // namespace

std::vector<Liveness> find_liveness(const Program& program, const Observations& observed) {
  Facts facts(program);
  Bits may_live = facts.none();
  for (const Variable& variable : program.variables) may_live |= facts.bits_of(variable.field);
  const Variable constant{.high = 0};
  std::vector<const Variable*> controls = control_variables(program, facts);
  controls.insert(controls.begin(), &constant);

  std::vector<Liveness> found;
  for (const Variable* control : controls) {
    Liveness liveness{control->field};
    bool has_dead = false;
    for (const Bits& live : Flow(program, observed, facts, *control).solve()) {
      has_dead |= has_any(may_live & ~live);
      liveness.live.insert(liveness.live.end(), std::begin(live), std::end(live));
      if (control == &constant) may_live &= live;
    }
    if (has_dead) found.push_back(std::move(liveness));
  }
  return found;
}

}  // namespace dist::prism
