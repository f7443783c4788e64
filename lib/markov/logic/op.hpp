#pragma once

namespace dist::logic {

// clang-format off
enum class Op {
  literal, variable,
  negate, add, subtract, multiply, divide, power, min, max, floor, ceil, round, mod, log,
  equal, unequal, less, at_most, greater, at_least,
  logical_not, all, any, implies, iff, choose,

  // Only the checker can evaluate these.
  label,   // one of the model's sets of states
  filter,  // {property, states}
  query,   // {left, right}
  multi,   // {objectives}, which are queries with a formula, or R [ C ]; only a whole property
};
// clang-format on

}  // namespace dist::logic
