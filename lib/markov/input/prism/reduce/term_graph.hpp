#pragma once

#include "markov/input/prism/reduce/observations.hpp"

namespace dist::prism {

// A program's meaning as a graph in which equal terms are one node. It forgets names, and every
// order that does not matter. Children come before their parents, and variable k is node k.
class TermGraph {
 public:
  using Colours = std::vector<std::uint64_t>;  // for each variable

  TermGraph(const Program& program, const Observations& observed);

  int size() const { return static_cast<int>(nodes_.size()); }
  // The commands and the observed rewards.
  int root() const { return root_; }
  // Those, and the observed formulas.
  int top() const { return size() - 1; }
  // Of a part of an observed formula.
  int node_of(const Expr& expr) const { return of_expr_.at({&expr, false}); }

  // For each node, the one that it becomes if variable k becomes renamed[k]; or -1.
  std::vector<int> images(std::span<const int> renamed) const;
  // Mixes into each variable's colour those of the terms around it, under the root or the top.
  Colours refined(const Colours& colours, int under) const;

 private:
  struct Node {
    int label;
    bool is_ordered;
    std::vector<int> children;

    auto operator<=>(const Node&) const = default;
  };

  int add(const std::string& label, bool is_ordered, std::vector<int> children);
  // `is_exact` says that real sums are not rounded, and so have no order.
  int add(const Expr& expr, bool is_exact);
  int add(const Command& command);
  void add_rewards(const std::optional<std::string>& action, std::vector<int>& to);

  const Program& program_;
  const Observations& observed_;
  std::vector<const Node*> nodes_;
  std::map<Node, int> numbers_;
  std::map<std::string, int> labels_, variables_;
  std::map<std::pair<const Expr*, bool>, int> of_expr_;
  int root_ = 0;
};

}  // namespace dist::prism
