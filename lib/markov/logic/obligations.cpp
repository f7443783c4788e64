#include "markov/logic/obligations.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace dist::logic {

void refuse_large_automaton() {
  throw InputError("", "the automaton of this LTL formula is too large",
                   "split the formula, or count long bounds in a variable of the model");
}

class Obligations::Reading {
 public:
  using Clauses = std::vector<Clause>;

  Reading(const Ltl& formula, markov::Word letter) : formula_(formula), letter_(letter) {}

  Clauses after(One one) const {
    const Ltl::Node& node = formula_.nodes[one.node];
    const auto operand = [&](std::size_t k) { return after({node.operands[k], 0}); };
    const std::int64_t elapsed = one.elapsed + (node.duration || one.elapsed < node.wait ? 1 : 0);
    Clauses again{Clause{One{one.node, elapsed}}};
    if (one.elapsed < 0) return again;
    const bool waits = one.elapsed < node.wait;
    const bool is_last = node.duration && one.elapsed == node.wait + *node.duration;
    switch (node.kind) {
      case Ltl::Kind::next: return {Clause{One{node.operands[0], 0}}};
      case Ltl::Kind::until:
        if (is_last) return operand(1);
        return either(waits ? Clauses{} : operand(1), both(operand(0), again));
      case Ltl::Kind::release:
        if (is_last) return operand(1);
        return both(waits ? Clauses(1) : operand(1), either(operand(0), again));
      case Ltl::Kind::atom: return holds(node, letter_) ? Clauses(1) : Clauses{};
      default: break;
    }
    Clauses result = operand(0);
    for (std::size_t k = 1; k < node.operands.size(); ++k)
      result = node.kind == Ltl::Kind::all ? both(result, operand(k)) : either(result, operand(k));
    return result;
  }

  Clauses either(Clauses a, const Clauses& b) const {
    a.insert(a.end(), b.begin(), b.end());
    return without_redundant(std::move(a), [&](const Clause& one, const Clause& other) {
      return std::ranges::all_of(other, [&](One needed) {
        return std::ranges::any_of(one, [&](One given) { return implies(given, needed); });
      });
    });
  }

  Clauses both(const Clauses& a, const Clauses& b) const {
    constexpr std::size_t most_clauses = 1024;
    if (a.size() * b.size() > most_clauses) refuse_large_automaton();
    Clauses pairs;
    for (const Clause& left : a) {
      for (Clause joined : b) {
        joined.insert(joined.end(), left.begin(), left.end());
        pairs.push_back(without_redundant(std::move(joined),
                                          [&](One one, One other) { return implies(other, one); }));
      }
    }
    return either(std::move(pairs), {});
  }

 private:
  // Of two deadlines, the earlier one is the harder to meet and the easier to last until. Without
  // this, G (a => F<=k b) would take 2^k states.
  bool implies(One a, One b) const {
    if (a == b) return true;
    const Ltl::Node& node = formula_.nodes[a.node];
    if (a.node != b.node || !node.duration || std::min(a.elapsed, b.elapsed) < node.wait)
      return false;
    return (a.elapsed > b.elapsed) == (node.kind == Ltl::Kind::until);
  }

  template <class T, class IsCoveredBy>
  static std::vector<T> without_redundant(std::vector<T> items, const IsCoveredBy& is_covered_by) {
    std::ranges::sort(items);
    items.erase(std::unique(items.begin(), items.end()), items.end());
    std::vector<T> kept;
    for (const T& item : items) {
      const auto covers = [&](const T& other) {
        return &other != &item && is_covered_by(item, other);
      };
      if (std::ranges::none_of(items, covers)) kept.push_back(item);
    }
    return kept;
  }

  const Ltl& formula_;
  markov::Word letter_;
};

Obligations Obligations::after(const Ltl& formula, markov::Word letter) const {
  const Reading reading(formula, letter);
  std::vector<Clause> result;
  for (const Clause& clause : clauses_) {
    std::vector<Clause> all(1);
    for (const One one : clause) all = reading.both(all, reading.after(one));
    result.insert(result.end(), all.begin(), all.end());
  }
  return Obligations(reading.either(std::move(result), {}));
}

}  // namespace dist::logic
