#pragma once

namespace dist::prism {

// clang-format off
enum class Op {
  literal, variable,
  negate, add, subtract, multiply, divide, power, min, max, floor, ceil, round, mod, log,
  equal, unequal, less, at_most, greater, at_least,
  logical_not, all, any, implies, iff, choose,

  // Only in parsed text; a Scope resolves them.
  name, label, call,
  probability, reward, steps, steady,             // {path, threshold, reward structure}
  next, until, weak_until, release, eventually,   // {left, right, first step, last step}
  always, cumulative, instant, long_run,          // likewise

  // Only the property checker can evaluate these.
  initial, deadlock,
  filter,  // {property, states}
  query,   // {left, right}
};
// clang-format on

}  // namespace dist::prism
