#include <fmt/core.h>

#include <array>

#include "markov/input/prism/scope.hpp"
#include "markov/logic/precise.hpp"

namespace dist::prism {
namespace {

// Returns the operands' common type.
Type require_all(const Expr& node, Type type, std::size_t first = 0) {
  Type common = type == Type::boolean ? type : Type::integer;
  for (std::size_t k = first; k < node.operands.size(); ++k) {
    require_type(*node.operands[k], type, "an operand here", node.at);
    common = std::max(common, node.operands[k]->type);
  }
  return common;
}

Type require_alike(const Expr& node, std::size_t first) {
  const bool is_boolean = node.operands[first]->type == Type::boolean;
  return require_all(node, is_boolean ? Type::boolean : Type::real, first);
}

Type type_of(const Expr& node) {
  switch (node.op) {
    case Op::divide:
    case Op::log: require_all(node, Type::real); return Type::real;
    case Op::floor:
    case Op::ceil:
    case Op::round: require_all(node, Type::real); return Type::integer;
    case Op::mod: return require_all(node, Type::integer);
    case Op::equal:
    case Op::unequal: require_alike(node, 0); return Type::boolean;
    case Op::less:
    case Op::at_most:
    case Op::greater:
    case Op::at_least: require_all(node, Type::real); return Type::boolean;
    case Op::logical_not:
    case Op::all:
    case Op::any:
    case Op::implies:
    case Op::iff: return require_all(node, Type::boolean);
    case Op::choose:
      require_type(*node.operands[0], Type::boolean, "the condition", node.at);
      return require_alike(node, 1);
    default: return require_all(node, Type::real);
  }
}

// Drops the operands of & and | that cannot matter. Returns the only one left, or else null.
ExprPtr simplify_junction(Expr& node) {
  const double neutral = node.op == Op::all ? 1 : 0;
  std::erase_if(node.operands,
                [&](const ExprPtr& e) { return e->is_literal() && e->value == neutral; });
  if (node.operands.empty()) return literal(Type::boolean, neutral, node.at);
  return node.operands.size() == 1 || node.operands[0]->is_literal() ? node.operands[0] : nullptr;
}

}  // namespace

void require_type(const Expr& expr, Type type, std::string_view role, const Position& at) {
  if (expr.type == type || (expr.type == Type::integer && type == Type::real)) return;
  fail(at,
       fmt::format("{} must be {}, and this is {}", role,
                   type == Type::real ? "a number" : name_of(type), name_of(expr.type)),
       type == Type::boolean ? "compare the number with something, as in x>0"
       : expr.type == Type::boolean
           ? "turn it into a number, as in (b ? 1 : 0)"
           : "round it with floor, ceil or round; / never gives an integer");
}

ExprPtr typed(Op op, const Position& at, std::vector<ExprPtr> operands) {
  Expr node{.op = op, .at = at, .operands = std::move(operands)};
  node.type = type_of(node);
  if (op == Op::all || op == Op::any) {
    if (ExprPtr simpler = simplify_junction(node)) return simpler;
  }
  const Expr& first = *node.operands[0];
  if (op == Op::implies && first.is_literal()) {
    return first.value == 0 ? literal(Type::boolean, 1, at) : node.operands[1];
  }
  if (op == Op::choose && first.is_literal()) {
    Expr chosen = *node.operands[first.value != 0 ? 1 : 2];
    if (chosen.is_literal()) chosen.type = node.type;
    if (chosen.type == node.type) return make(std::move(chosen));
  }
  if (std::ranges::all_of(node.operands, &Expr::is_literal)) {
    try {
      return folded(node, node.type, at);
    } catch (const InputError&) {
      return make(std::move(node));  // it is a fault only if it is ever evaluated
    }
  }
  return make(std::move(node));
}

ExprPtr typed_call(std::string_view function, const Position& at, std::vector<ExprPtr> operands) {
  struct Function {
    std::string_view name;
    Op op;
    std::size_t operands;  // 0 for any number
  };
  constexpr std::array<Function, 8> functions{{{"min", Op::min, 0},
                                               {"max", Op::max, 0},
                                               {"floor", Op::floor, 1},
                                               {"ceil", Op::ceil, 1},
                                               {"round", Op::round, 1},
                                               {"pow", Op::power, 2},
                                               {"mod", Op::mod, 2},
                                               {"log", Op::log, 2}}};
  const auto* found = std::ranges::find(functions, function, &Function::name);
  if (found == functions.end()) {
    fail(at, fmt::format("there is no function {}", function),
         "use min, max, floor, ceil, round, pow, mod or log");
  }
  if (found->operands != 0 && found->operands != operands.size()) {
    fail(at,
         fmt::format("{} takes {}, not {}", function,
                     found->operands == 1 ? "1 operand" : "2 operands", operands.size()),
         "write floor(x), ceil(x), round(x), pow(x, y), mod(i, n) or log(x, base)");
  }
  return typed(found->op, at, std::move(operands));
}

}  // namespace dist::prism
