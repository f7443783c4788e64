#include <array>

#include "markov/logic/exact.hpp"
#include "markov/logic/intervals.hpp"
#include "markov/logic/precise.hpp"
#include "markov/logic/term.hpp"
#include "support/catch.hpp"

namespace dist::logic {
namespace {

ExprPtr node(Op op, Type type, std::vector<ExprPtr> operands) {
  return make({.op = op, .operands = std::move(operands), .type = type});
}

ExprPtr real(const std::string& text) { return real_literal(text, std::stod(text), {}); }

TEST_CASE("a real number is the one that was typed") {
  const ExprPtr rest = node(Op::subtract, Type::real, {real("1"), real("0.999"), real("0.001")});
  CHECK(evaluate(*rest, nullptr) != 0);
  CHECK(evaluate_precisely(*rest, nullptr) == 0);

  const ExprPtr third = node(Op::divide, Type::real, {real("0.1"), real("0.3")});
  CHECK(cmp(sum_exactly(std::array{Share{third.get()}}, nullptr).fraction, mpq_class(1, 3)) == 0);
  CHECK(lower_bound_of(*third, nullptr) == 1.0 / 3);
  CHECK(upper_bound_of(*third, nullptr) == std::nextafter(1.0 / 3, 1.0));
}

TEST_CASE("a compiled term has its formula's values, whether or not it is a table") {
  const Word mask = GENERATE(0xf, 0xfffff);
  const auto variable = [&](int shift, double low) {
    return make(
        {.op = Op::variable, .type = Type::integer, .value = low, .field = {0, shift, mask}});
  };
  const ExprPtr product = node(Op::multiply, Type::integer, {variable(0, -3), variable(32, 1)});
  Terms terms(1);
  const Term term = terms.compile(*product);
  for (int visit = 0; visit < 2 * 256; ++visit) {
    const int x = visit % 16, y = visit / 16 % 16;
    const Word state = x | static_cast<Word>(y) << 32;
    CHECK(term(&state) == (x - 3) * (y + 1));
  }
}

TEST_CASE("bounds decide a comparison only if they do not overlap") {
  const Expr less{.op = Op::less};
  CHECK(apply(less, Bounds{1, 2}, Bounds{3, 4}) == exactly(1));
  CHECK(apply(less, Bounds{3, 4}, Bounds{1, 3}) == exactly(0));
  CHECK(apply(less, Bounds{1, 3}, Bounds{2, 4}) == undecided);
}

TEST_CASE("a formula needs the checker if any of its parts does") {
  const ExprPtr yes = literal(Type::boolean, 1), label = make({.op = Op::label, .name = "won"});
  CHECK_FALSE(node(Op::all, Type::boolean, {yes, yes})->needs_checker);
  CHECK(node(Op::all, Type::boolean, {yes, label})->needs_checker);
}

}  // namespace
}  // namespace dist::logic
