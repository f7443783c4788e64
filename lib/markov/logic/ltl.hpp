#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace dist::logic {

// A formula of linear temporal logic, in negation normal form. Its atoms are conditions on a state.
struct Ltl {
  static constexpr int most_atoms = 64;
  static constexpr std::int64_t most_steps = 100'000;  // of a bound, each a state of the automaton
  static constexpr int always = -1;                    // the atom that holds in every state

  enum class Kind { atom, all, any, next, until, release, often, persists };  // G F and F G last
  struct Node {
    Kind kind = Kind::atom;
    std::vector<int> operands;  // earlier nodes; the left one first
    int atom = always;          // also of `often` and `persists`, which have no operand
    bool is_negated = false;    // that atom
    // In steps: the right operand counts once `wait` is over, and then for `duration`.
    std::int64_t wait = 0;
    std::optional<std::int64_t> duration;

    bool operator==(const Node&) const = default;
  };

  std::vector<Node> nodes;  // the whole formula is the last

  int root() const { return static_cast<int>(nodes.size()) - 1; }
  int add(Node node) {
    nodes.push_back(std::move(node));
    return root();
  }
  Ltl negation() const;

  // Whether a path shows in a finite time that it satisfies the node, or that it does not.
  bool is_co_safe(int node) const { return lacks(node, Kind::release); }
  bool is_safe(int node) const { return lacks(node, Kind::until); }
  // Whether it is a Boolean combination of such formulas, of G F and of F G.
  bool is_supported(int node) const;

  bool operator==(const Ltl&) const = default;

 private:
  bool lacks(int node, Kind endless) const;
};

}  // namespace dist::logic
