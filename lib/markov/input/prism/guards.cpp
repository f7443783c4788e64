#include "markov/input/prism/guards.hpp"

#include <bit>

#include "markov/input/prism/program.hpp"

namespace dist::prism {
namespace {

// Tables are filled before the first state is explored, so their size follows the guards'.
constexpr std::int64_t affordable_evaluations = 1 << 22;
constexpr int widest_table_bits = 12;
// Conjuncts over different variables share a table only while it stays in the first cache.
constexpr int widest_shared_bits = 9;

int bits_in(const Support& support) {
  int bits = 0;
  for (const Word word : support) bits += std::popcount(word);
  return bits;
}

Support union_of(Support a, const Support& b) {
  for (std::size_t word = 0; word < a.size(); ++word) a[word] |= b[word];
  return a;
}

Word bit_of(std::size_t guard) { return Word{1} << guard % 64; }

// Such a conjunct may be safe only behind the ones before it.
bool can_fail(const Expr& expr) {
  const bool is_partial = expr.op == Op::mod || expr.op == Op::power || expr.op == Op::floor ||
                          expr.op == Op::ceil || expr.op == Op::round;
  return is_partial || std::ranges::any_of(expr.operands, [](auto& e) { return can_fail(*e); });
}

}  // namespace

Guards::Guards(std::span<const Expr* const> guards, Terms& terms)
    : words_(guards.size() / 64 + 1),
      every_guard_(words_),
      has_rest_(words_),
      rest_(guards.size()),
      holding_(words_) {
  std::int64_t size = 1;
  for (const Expr* guard : guards) size += guard->size;
  const int most_bits = std::clamp(
      static_cast<int>(std::bit_width(static_cast<Word>(affordable_evaluations / size))) + 2, 4,
      widest_table_bits);

  std::map<Support, std::vector<Conjunct>> by_support;
  for (std::size_t guard = 0; guard < guards.size(); ++guard) {
    every_guard_[guard / 64] |= bit_of(guard);
    for (const Expr* expr : conjuncts_of(*guards[guard])) {
      const Support support = terms.support_of(*expr);
      if (!can_fail(*expr) && Selector::of(support, most_bits)) {
        by_support[support].push_back({guard, expr});
      } else {
        leave_over({guard, expr}, terms);
      }
    }
  }

  std::vector<Group> widest_first, groups;
  widest_first.reserve(by_support.size());
  for (auto& [support, conjuncts] : by_support)
    widest_first.push_back({support, std::move(conjuncts)});
  std::ranges::stable_sort(widest_first, std::greater{},
                           [](auto& g) { return bits_in(g.support); });
  constexpr std::ptrdiff_t most_groups_tried = 64;
  for (Group& next : widest_first) {
    const auto recent = groups.end() - std::min(std::ssize(groups), most_groups_tried);
    const auto host = std::find_if(recent, groups.end(), [&](const Group& group) {
      const Support both = union_of(group.support, next.support);
      return both == group.support || Selector::of(both, std::min(most_bits, widest_shared_bits));
    });
    if (host == groups.end()) {
      groups.push_back(std::move(next));
    } else {
      host->support = union_of(host->support, next.support);
      std::ranges::copy(next.conjuncts, std::back_inserter(host->conjuncts));
    }
  }
  for (const Group& group : groups) tabulate(group, most_bits, terms);
  entries_.resize(tables_.size());
}

void Guards::leave_over(const Conjunct& conjunct, Terms& terms) {
  has_rest_[conjunct.guard / 64] |= bit_of(conjunct.guard);
  rest_[conjunct.guard].push_back(terms.compile(*conjunct.expr));
}

void Guards::tabulate(const Group& group, int most_bits, Terms& terms) {
  // A table that rules out less than a guard for each word that it costs is not worth reading.
  if (group.conjuncts.size() * 8 < words_) {
    for (const Conjunct& conjunct : group.conjuncts) leave_over(conjunct, terms);
    return;
  }
  Table& table = tables_.emplace_back(Table{Selector::of(group.support, most_bits).value()});
  table.sets.assign(table.selector.entries() * words_, ~Word{0});
  std::vector<Word> state(group.support.size());
  for (const Conjunct& conjunct : group.conjuncts) {
    const Term holds = terms.compile(*conjunct.expr);
    try {
      for (std::size_t entry = 0; entry < table.selector.entries(); ++entry) {
        table.selector.spread(entry, state.data());
        if (holds(state.data()) == 0)
          table.sets[entry * words_ + conjunct.guard / 64] &= ~bit_of(conjunct.guard);
      }
    } catch (const InputError&) {
      leave_over(conjunct, terms);  // it overflows, but perhaps in no reachable state
    }
  }
}

std::span<const Word> Guards::evaluate(const Word* state) {
  const std::size_t words = words_, tables = tables_.size();
  const Word** entries = entries_.data();
  for (std::size_t k = 0; k < tables; ++k) {
    entries[k] = tables_[k].sets.data() + tables_[k].selector.index(state) * words;
  }
  for (std::size_t word = 0; word < words; ++word) {
    Word set = every_guard_[word];
    for (std::size_t k = 0; k < tables; ++k) set &= entries[k][word];
    for (Word open = set & has_rest_[word]; open != 0; open &= open - 1) {
      const std::size_t guard = 64 * word + std::countr_zero(open);
      const auto fails = [&](const Term& term) { return term(state) == 0; };
      if (std::ranges::any_of(rest_[guard], fails)) set &= ~bit_of(guard);
    }
    holding_[word] = set;
  }
  return holding_;
}

}  // namespace dist::prism
