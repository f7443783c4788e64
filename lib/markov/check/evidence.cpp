#include "markov/check/evidence.hpp"

#include "markov/check/ctl.hpp"

namespace dist::markov {
namespace {

bool has_print(const logic::Expr& expr) {
  return expr.is_print() ||
         (expr.needs_checker &&
          std::ranges::any_of(expr.operands, [](const auto& e) { return has_print(*e); }));
}

void add_prints(const Formulas::Node& node, std::vector<const Formulas::Node*>& prints) {
  const auto is_this = [&](const Formulas::Node* other) { return other->expr == node.expr; };
  if (node.expr->is_print() && std::ranges::none_of(prints, is_this)) prints.push_back(&node);
  for (const Formulas::Node* operand : node.operands) add_prints(*operand, prints);
}

}  // namespace

bool may_give_evidence(const logic::Expr& property) {
  return as_reachability(property) || has_print(property);
}

std::optional<Path> find_trace(const logic::LabelledModel& model, const Formulas& formulas,
                               const Formulas::Node& root, bool holds) {
  const std::optional<Reachability> claim = as_reachability(*root.expr);
  if (!claim || holds == claim->is_denied) return std::nullopt;
  const Formulas::Node* node = &root;
  while (node->expr != claim->query) node = node->operands[0];
  const Formulas::States left = formulas.states_where(*node->operands[0]);
  const Formulas::States right = formulas.states_where(*node->operands[1]);
  return find_shortest_path(model.graph, model.initial, left.certain, right.certain);
}

std::vector<Printed> find_printed(
    const logic::LabelledModel& model, const Formulas& formulas, const Formulas::Node& root,
    const std::function<double(const logic::Expr& filter, Bounds)>& figure_of) {
  std::vector<const Formulas::Node*> prints;
  add_prints(root, prints);
  std::vector<Printed> lists;
  for (const Formulas::Node* node : prints) {
    const logic::Expr& filter = *node->expr;
    const bool shows_zeros = filter.name == "printall";
    Printed& list = lists.emplace_back(Printed{&filter});
    model.for_states([&](Index state) {
      const Bounds belongs = formulas.belongs(*node, state);
      if (belongs.high == 0) return;
      const Bounds here = formulas.value(*node->operands[0], state);
      require_number(filter, here);
      if (here == exactly(0) && !shows_zeros) return;
      // A state that may not belong is as open as an undecided value.
      list.values.push_back(figure_of(filter, belongs.low != 0 ? here : Bounds{0, infinity}));
      list.states.push_back(state);
    });
  }
  return lists;
}

}  // namespace dist::markov
