#include "markov/check/automaton_product.hpp"

#include <set>

namespace dist::markov {

AutomatonProduct::AutomatonProduct(const logic::LabelledModel& model,
                                   std::span<const logic::Ltl> formulas,
                                   std::span<const std::vector<std::uint8_t>> atoms,
                                   std::span<const Index> seeds, Decided decided,
                                   Product::Rows rows)
    : automaton_(read_letters(model.graph, formulas, atoms)),
      product_(model, seeds, rows, [&](Product::Member member, std::vector<Product::Step>& steps) {
        const Index memory = memory_after(member);
        if (decided == Decided::stays_put && automaton_.is_final(memory)) return;
        for (const Index row : model.graph.rows_of(member.state)) steps.push_back({row, memory});
      }) {}

// Every rank builds the same automaton, for the letters that any state has.
logic::Automaton AutomatonProduct::read_letters(const Block& graph,
                                                std::span<const logic::Ltl> formulas,
                                                std::span<const std::vector<std::uint8_t>> atoms) {
  Buffer<Word> words(graph.states(), 0);
  for (std::size_t atom = 0; atom < atoms.size(); ++atom) {
    for (const Index state : graph.all_states()) words[state] |= Word{atoms[atom][state]} << atom;
  }
  std::set<Word> distinct;
  for (const Index state : graph.all_states()) {
    if (state == 0 || words[state] != words[state - 1]) distinct.insert(words[state]);
  }
  std::vector<Word> letters =
      allgather_joined(graph.comm(), std::vector(distinct.begin(), distinct.end()));
  std::ranges::sort(letters);
  letters.erase(std::unique(letters.begin(), letters.end()), letters.end());
  letter_of_.reserve(words.size());
  for (const Word word : words)
    letter_of_.push_back(
        static_cast<Index>(std::ranges::lower_bound(letters, word) - letters.begin()));
  return agree(graph.comm(), [&] { return logic::Automaton(formulas, letters); });
}

void AutomatonProduct::for_each_recurrence(
    const std::function<bool(Index pair, Index row)>& is_candidate,
    const std::function<void(const Recurrence&)>& visit) const {
  const auto phase = graph().comm().phase(Profile::Phase::graph);
  const Bits harmful = automaton_.harmful();
  std::vector<bool> is_allowed(graph().rows());
  for (Bits avoided = harmful;; avoided = (avoided - 1) & harmful) {
    for (const Index pair : graph().all_states()) {
      const bool is_harmless = (conditions_at(pair) & avoided) == 0;
      for (const Index row : graph().rows_of(pair))
        is_allowed[row] = is_harmless && is_candidate(pair, row);
    }
    visit(recurrence_of(is_allowed));
    if (avoided == 0) return;
  }
}

AutomatonProduct::Recurrence AutomatonProduct::recurrence_of(
    const std::vector<bool>& is_candidate) const {
  const Block& pairs = graph();
  Recurrence found{find_end_components(pairs, [&](Index row) { return is_candidate[row]; }),
                   std::vector(pairs.states(), Recurrence::outside),
                   std::vector<Bits>(pairs.states()), std::vector<Bits>(pairs.states())};
  const auto is_inside = [&](Index pair, Index row) {
    if (found.components.leader[pair] != EndComponents::none)
      return bool{found.components.inside[row]};
    return is_candidate[row] && pairs.is_self_loop(pair, row);
  };
  for (const Index pair : pairs.all_states()) {
    for (const Index row : pairs.rows_of(pair)) {
      if (!found.contains(pair) && is_inside(pair, row)) found.staying[pair] = row;
    }
  }
  if (automaton_.conditions() > 0) {
    const BackwardSearch search(pairs, is_inside);
    for (int condition = 0; condition < automaton_.conditions(); ++condition) {
      const Bits bit = Bits{1} << condition;
      Attractor drawn = search.attractor(Attractor::Rows::some, [&](Index pair, Index row) {
        return row == found.staying[pair] && (conditions_at(pair) & bit) != 0;
      });
      for (const Index pair : drawn.order) found.met[pair] |= bit;
      found.towards.push_back(std::move(drawn.last_row));
    }
  }
  std::pair<Index, Bits> last{-1, 0};
  Bits satisfied = 0;
  for (const Index pair : pairs.all_states()) {
    if (!found.contains(pair)) continue;
    const std::pair now{memory_after(pair), found.met[pair]};
    if (std::exchange(last, now) != now) satisfied = automaton_.satisfied(now.first, now.second);
    found.satisfied[pair] = satisfied;
  }
  return found;
}

std::pair<Index, int> AutomatonProduct::patrol(const Recurrence& recurrence, Index pair,
                                               int sought) const {
  const Bits missing = recurrence.met[pair] & ~conditions_at(pair);
  if (missing == 0) return {recurrence.staying[pair], 0};
  while ((missing >> sought & 1) == 0) sought = (sought + 1) % automaton_.conditions();
  // With one condition there are no turns to remember.
  return {recurrence.towards[sought][pair], std::has_single_bit(recurrence.met[pair]) ? 0 : sought};
}

}  // namespace dist::markov
