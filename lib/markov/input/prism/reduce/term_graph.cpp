#include "markov/input/prism/reduce/term_graph.hpp"

#include <fmt/core.h>

#include "base/random.hpp"
#include "markov/logic/exact.hpp"

namespace dist::prism {

TermGraph::TermGraph(const Program& program, const Observations& observed)
    : program_(program), observed_(observed) {
  for (const Variable& variable : program.variables)
    variables_[variable.name] = add("variable " + variable.name, true, {});
  std::vector<int> parts;
  add_rewards(std::nullopt, parts);
  for (const Synchronisation& one : program.synchronisations) {
    std::vector<int> together;
    add_rewards(one.action, together);
    for (const auto& [module, action] : one.parts) {
      std::vector<int> commands;
      for (const Command& command : program.modules[module].commands) {
        if (command.action == action) commands.push_back(add(command));
      }
      together.push_back(add("one of", false, std::move(commands)));
    }
    parts.push_back(add("together", false, std::move(together)));
  }
  root_ = add("program", false, std::move(parts));
  parts = {root_};
  for (const Expr* formula : observed.formulas) parts.push_back(add(*formula, false));
  add("observed", false, std::move(parts));
}

int TermGraph::add(const std::string& label, bool is_ordered, std::vector<int> children) {
  if (!is_ordered) std::ranges::sort(children);
  const int name = labels_.try_emplace(label, labels_.size()).first->second;
  const auto [entry, is_new] =
      numbers_.try_emplace({name, is_ordered, std::move(children)}, size());
  if (is_new) nodes_.push_back(&entry->first);
  return entry->second;
}

int TermGraph::add(const Expr& expr, bool is_exact) {
  is_exact &= expr.type == Type::real;
  if (const auto known = of_expr_.find({&expr, is_exact}); known != of_expr_.end())
    return known->second;
  int& node = of_expr_[{&expr, is_exact}];
  if (expr.op == Op::variable) return node = variables_.at(expr.name);
  const std::string label =
      fmt::format("{} {} {} {}", static_cast<int>(expr.op), static_cast<int>(expr.type), expr.value,
                  expr.exact ? expr.exact->fraction.get_str() : "");
  if (expr.is_literal()) return node = add(label, true, {});

  const bool is_arithmetic = expr.op == Op::add || expr.op == Op::multiply;
  const bool is_associative = expr.op == Op::all || expr.op == Op::any || expr.op == Op::min ||
                              expr.op == Op::max ||
                              (is_arithmetic && (is_exact || expr.type != Type::real));
  const bool commutes = expr.operands.size() == 2 && (is_arithmetic || expr.op == Op::equal ||
                                                      expr.op == Op::unequal || expr.op == Op::iff);
  std::vector<int> children;
  for (const ExprPtr& operand : expr.operands) {
    const int child = add(*operand, is_exact);
    if (is_associative && operand->op == expr.op && operand->type == expr.type) {
      std::ranges::copy(nodes_[child]->children, std::back_inserter(children));
    } else {
      children.push_back(child);
    }
  }
  return node = add(label, !is_associative && !commutes, std::move(children));
}

int TermGraph::add(const Command& command) {
  std::vector<int> parts{add("guard", true, {add(*command.guard, false)})};
  for (const Update& update : command.updates) {
    std::vector<int> effects{add("probability", true, {add(*update.probability, true)})};
    for (const Assignment& one : update.assignments)
      effects.push_back(add("assignment", true, {one.variable, add(*one.value, false)}));
    parts.push_back(add("update", false, std::move(effects)));
  }
  return add("command", false, std::move(parts));
}

void TermGraph::add_rewards(const std::optional<std::string>& action, std::vector<int>& to) {
  for (const int structure : observed_.rewards) {
    for (const RewardItem& item : program_.rewards[structure]) {
      if (item.action != action) continue;
      to.push_back(add(fmt::format("reward {}", structure), true,
                       {add(*item.guard, false), add(*item.value, true)}));
    }
  }
}

std::vector<int> TermGraph::images(std::span<const int> renamed) const {
  std::vector<int> images(renamed.begin(), renamed.end());
  for (int number = static_cast<int>(images.size()); number < size(); ++number) {
    const auto stays = [&](int child) { return images[child] == child; };
    if (std::ranges::all_of(nodes_[number]->children, stays)) {
      images.push_back(number);
      continue;
    }
    Node image = *nodes_[number];
    for (int& child : image.children) child = images[child];
    if (!image.is_ordered) std::ranges::sort(image.children);
    const auto found = numbers_.find(image);
    images.push_back(found == numbers_.end() ? -1 : found->second);
  }
  return images;
}

TermGraph::Colours TermGraph::refined(const Colours& colours, int under) const {
  const auto place_of = [](const Node& node, std::size_t k) { return node.is_ordered ? k + 1 : 0; };
  Colours below = colours, above(under + 1);
  for (int number = static_cast<int>(colours.size()); number <= under; ++number) {
    const Node& node = *nodes_[number];
    std::uint64_t sum = node.label;
    for (std::size_t k = 0; k < node.children.size(); ++k)
      sum += scramble(below[node.children[k]] + place_of(node, k));
    below.push_back(scramble(sum));
  }
  for (int number = under; number >= 0; --number) {
    const Node& node = *nodes_[number];
    above[number] = scramble(above[number] + below[number]);
    for (std::size_t k = 0; k < node.children.size(); ++k)
      above[node.children[k]] += scramble(above[number] + place_of(node, k));
  }
  above.resize(colours.size());
  return above;
}

}  // namespace dist::prism
