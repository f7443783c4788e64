#include "markov/logic/ltl.hpp"

#include <algorithm>
#include <array>

namespace dist::logic {

Ltl Ltl::negation() const {
  using enum Kind;
  constexpr std::array duals{atom, any, all, next, release, until, persists, often};
  Ltl dual = *this;
  for (Node& node : dual.nodes) {
    node.kind = duals.at(static_cast<std::size_t>(node.kind));
    node.is_negated = node.operands.empty() && !node.is_negated;
  }
  return dual;
}

bool Ltl::lacks(int node, Kind endless) const {
  const Node& here = nodes[node];
  if (here.kind == Kind::often || here.kind == Kind::persists) return false;
  if (here.kind == endless && !here.duration) return false;
  return std::ranges::all_of(here.operands, [&](int operand) { return lacks(operand, endless); });
}

bool Ltl::is_supported(int node) const {
  const Node& here = nodes[node];
  if (is_co_safe(node) || is_safe(node)) return true;
  if (here.kind == Kind::until || here.kind == Kind::release) return false;
  return std::ranges::all_of(here.operands, [&](int operand) { return is_supported(operand); });
}

}  // namespace dist::logic
