#include "markov/check/ctl.hpp"

#include "markov/graph/backward_search.hpp"

namespace dist::markov {
namespace {

// E [ !path ] is !A [ path ], and A [ !path ] is !E [ path ].
bool takes_some_path(const logic::Query& query) { return query.maximize != query.negated; }

// For each state: whether some of its successors are in `right`, or all.
std::vector<std::uint8_t> ctl_next(const Block& graph, const Question& question) {
  std::vector<Index> right(question.right.begin(), question.right.end());
  right.resize(graph.slots.count);
  graph.layout->share(right);
  const auto is_right = [&](Index slot) { return right[slot] != 0; };
  std::vector<std::uint8_t> holds(graph.states());
  for (const Index state : graph.all_states()) {
    holds[state] = takes_some_path(question.query)
                       ? std::ranges::any_of(graph.successors(state), is_right)
                       : std::ranges::all_of(graph.successors(state), is_right);
  }
  return holds;
}

std::vector<std::uint8_t> ctl_until(const Block& graph, const Question& question) {
  std::vector<std::uint8_t> holds(graph.slots.count);
  // The search leaves out self-loops, so a state with one never has all of its successors found.
  std::vector<Index> missing(graph.states(), 1), queue;
  for (const Index state : graph.all_states()) {
    if (!takes_some_path(question.query))
      missing[state] = static_cast<Index>(graph.successors(state).size());
    holds[state] = question.right[state];
    if (holds[state] != 0) queue.push_back(state);
  }
  const BackwardSearch search(graph, [&](Index state, Index) {
    return question.left[state] != 0 && question.right[state] == 0;
  });
  search.run(queue, std::span{holds}, [&](Index, Arc arc) {
    if (--missing[arc.state] != 0) return;
    holds[arc.state] = 1;
    queue.push_back(arc.state);
  });
  return holds;
}

}  // namespace

Buffer<Bounds> decide_ctl(const Block& graph, const Question& question) {
  const std::vector<std::uint8_t> holds = question.query.kind == logic::Query::Kind::next
                                              ? ctl_next(graph, question)
                                              : ctl_until(graph, question);
  Buffer<Bounds> truth(graph.states());
  for (const Index state : graph.all_states())
    truth[state] = exactly((holds[state] != 0) != question.query.negated ? 1 : 0);
  return truth;
}

std::optional<Reachability> as_reachability(const logic::Expr& property) {
  const logic::Expr* expr = &property;
  bool is_denied = false;
  for (; expr->op == logic::Op::logical_not; expr = expr->operands[0].get()) is_denied = !is_denied;
  if (!expr->is_ctl() || expr->query->kind != logic::Query::Kind::until ||
      !takes_some_path(*expr->query))
    return std::nullopt;
  return Reachability{expr, is_denied != expr->query->negated};
}

}  // namespace dist::markov
