#include "markov/input/prism/parser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "markov/logic/precise.hpp"

namespace dist::prism {
namespace {

struct Infix {
  std::string_view symbol;
  Op op;
  int precedence;
};

constexpr int not_precedence = 5, sum_precedence = 8, minus_precedence = 12;
constexpr std::array<Infix, 16> infixes{{{"=>", Op::implies, 1},
                                         {"<=>", Op::iff, 2},
                                         {"|", Op::any, 3},
                                         {"&", Op::all, 4},
                                         {"=", Op::equal, 6},
                                         {"!=", Op::unequal, 6},
                                         {"<", Op::less, 7},
                                         {"<=", Op::at_most, 7},
                                         {">", Op::greater, 7},
                                         {">=", Op::at_least, 7},
                                         {"+", Op::add, sum_precedence},
                                         {"-", Op::subtract, sum_precedence},
                                         {"*", Op::multiply, 9},
                                         {"/", Op::divide, 9},
                                         {"%", Op::mod, 10},
                                         {"^", Op::power, 11}}};

// Generated models have very long chains of these, which must not count as nesting.
bool takes_many(Op op) {
  return op == Op::any || op == Op::all || op == Op::add || op == Op::multiply;
}

}  // namespace

SyntaxPtr parsed(Syntax node) {
  for (const SyntaxPtr& operand : node.operands) {
    if (operand) node.depth = std::max(node.depth, operand->depth);
  }
  int depth = node.depth++;
  const Nesting check(depth, node.at);
  return std::make_shared<const Syntax>(std::move(node));
}

SyntaxPtr parsed(Op op, const Position& at, std::vector<SyntaxPtr> operands) {
  return parsed({.form = Form::operation, .at = at, .operands = std::move(operands), .op = op});
}

SyntaxPtr parsed(ExprPtr literal) {
  return parsed({.at = literal->at, .value = std::move(literal)});
}

SyntaxPtr Parser::expression(Mode mode) {
  const Nesting nesting(depth, tokens.here());
  SyntaxPtr left = conditional(mode);
  if (mode != Mode::path) return left;
  const SyntaxPtr temporal = accept_temporal(left);
  return temporal ? temporal : left;
}

SyntaxPtr Parser::conditional(Mode mode) {
  SyntaxPtr condition = binary(1, mode);
  const Position at = tokens.here();
  if (!tokens.accept("?")) return condition;
  const Nesting nesting(depth, at);
  SyntaxPtr if_true = conditional(mode);
  tokens.expect(":");
  return parsed(Op::choose, at, {std::move(condition), std::move(if_true), conditional(mode)});
}

SyntaxPtr Parser::binary(int least_precedence, Mode mode) {
  SyntaxPtr left = primary(mode);
  while (true) {
    const auto* infix = std::ranges::find(infixes, tokens.peek().text, &Infix::symbol);
    if (infix == infixes.end() || infix->precedence < least_precedence) return left;
    const Position at = tokens.here();
    const Nesting nesting(depth, at);
    const bool groups_right = infix->op == Op::implies || infix->op == Op::power;
    // As in Storm, % binds tighter than *, and goes from left to right with ^.
    const int right_precedence =
        infix->op == Op::mod ? minus_precedence : infix->precedence + (groups_right ? 0 : 1);
    std::vector<SyntaxPtr> operands{std::move(left)};
    while ((operands.size() == 1 || takes_many(infix->op)) && tokens.accept(infix->symbol)) {
      operands.push_back(binary(right_precedence, mode));
    }
    left = parsed(infix->op, at, std::move(operands));
  }
}

SyntaxPtr Parser::bound() { return binary(sum_precedence, Mode::model); }

SyntaxPtr Parser::primary(Mode mode) {
  const Position at = tokens.here();
  if (tokens.sees("!") || tokens.sees("-")) {
    const Nesting nesting(depth, at);
    const bool is_not = tokens.take().text == "!";
    return parsed(is_not ? Op::logical_not : Op::negate, at,
                  {binary(is_not ? not_precedence : minus_precedence, mode)});
  }
  if (tokens.accept("(")) {
    SyntaxPtr inner = expression(mode);
    tokens.expect(")");
    return inner;
  }
  if (tokens.sees(Token::Kind::integer) || tokens.sees(Token::Kind::real)) return number();
  if (tokens.sees("true") || tokens.sees("false")) {
    return parsed(literal(Type::boolean, tokens.take().text == "true" ? 1 : 0, at));
  }
  if (tokens.sees(Token::Kind::quoted)) {
    return parsed({.form = Form::label, .at = at, .name = tokens.take().unquoted()});
  }
  if (SyntaxPtr found = mode == Mode::path ? accept_temporal(nullptr) : nullptr) return found;
  if (SyntaxPtr found = mode != Mode::model ? accept_operator() : nullptr) return found;
  if (!tokens.sees(Token::Kind::word) || is_keyword(tokens.peek().text)) {
    tokens.expected("an expression");
  }
  if (tokens.sees("(", 1)) return call(mode);
  return parsed({.form = Form::name, .at = at, .name = std::string(tokens.take().text)});
}

SyntaxPtr Parser::number() {
  const Position at = tokens.here();
  const Token& token = tokens.take();
  Expr node{.at = at, .type = token.kind == Token::Kind::integer ? Type::integer : Type::real};
  const std::string digits(token.text);
  const char* end = digits.data() + digits.size();
  const bool fits = std::from_chars(digits.data(), end, node.value).ec == std::errc{};
  if (!fits || (node.type == Type::integer && node.value >= 0x1p53)) {
    fail(at, fmt::format("the number {:.40} is out of range", token.text),
         "keep integers below 2^53, and real numbers within float64");
  }
  return parsed(node.type == Type::real ? real_literal(digits, node.value, at)
                                        : make(std::move(node)));
}

SyntaxPtr Parser::call(Mode mode) {
  Syntax node{.form = Form::call, .at = tokens.here(), .name = std::string(tokens.take().text)};
  tokens.expect("(");
  if (node.name == "func") {
    node.name = tokens.name("a function's name");
    tokens.expect(",");
  }
  do {
    node.operands.push_back(expression(mode));
  } while (tokens.accept(","));
  tokens.expect(")");
  return parsed(std::move(node));
}

bool Parser::accept_definition(Definitions& into) {
  const bool is_old_real =
      (tokens.sees("rate") || tokens.sees("prob")) && tokens.sees(Token::Kind::word, 1);
  if (!is_old_real && !tokens.sees("const") && !tokens.sees("formula") && !tokens.sees("label")) {
    return false;
  }
  const std::string_view keyword = tokens.take().text;
  const bool is_constant = is_old_real || keyword == "const";
  Definition definition;
  if (is_old_real || (is_constant && tokens.accept("double"))) {
    definition.type = Type::real;
  } else if (is_constant && !tokens.accept("int") && tokens.accept("bool")) {
    definition.type = Type::boolean;
  }
  definition.at = tokens.here();
  definition.name = keyword == "label" ? tokens.quoted("a label's name") : tokens.name("a name");
  if (!is_constant || !tokens.sees(";")) {
    tokens.expect("=");
    definition.value = expression();
  }
  tokens.expect(";");
  auto& others = keyword == "label" ? into.labels : into.formulas;
  (is_constant ? into.constants : others).push_back(std::move(definition));
  return true;
}

SyntaxPtr parse_expression(const Source& source) {
  Parser parser(source);
  SyntaxPtr expr = parser.expression();
  if (!parser.tokens.sees(Token::Kind::end)) parser.tokens.expected("an operator");
  return expr;
}

}  // namespace dist::prism
