#include "markov/model/controller.hpp"

namespace dist::markov {

void Controller::sort() {
  const auto key = [](const Move& move) {
    return std::tuple{move.memory, move.state, move.row, move.next_memory};
  };
  if (!std::ranges::is_sorted(moves, {}, key)) std::ranges::sort(moves, {}, key);
}

void Controller::forget_if_possible(const Block& graph) {
  if (memory != Memory::general) return;
  sort();
  std::vector<Move> kept, drawn;
  std::vector<Indices> kept_of(graph.states());
  bool differs = false;
  for (auto move = moves.begin(); move != moves.end() && !differs;) {
    drawn.clear();
    for (const Move first = *move;
         move != moves.end() && move->state == first.state && move->memory == first.memory;
         ++move) {
      if (drawn.empty() || drawn.back().row != move->row)
        drawn.push_back(
            {.state = move->state, .row = move->row, .probability = 0, .value = move->value});
      drawn.back().probability += move->probability;
    }
    Indices& known = kept_of[drawn[0].state];
    if (known.size() == 0) {
      known = {static_cast<Index>(kept.size()), static_cast<Index>(kept.size() + drawn.size())};
      kept.insert(kept.end(), drawn.begin(), drawn.end());
    }
    differs = !std::ranges::equal(drawn, std::span(kept).subspan(known.first, known.size()),
                                  [](const Move& a, const Move& b) {
                                    return a.row == b.row && a.probability == b.probability;
                                  });
  }
  if (graph.group().any(differs)) return;
  memory = Memory::none;
  moves = std::move(kept);
  sort();
}

}  // namespace dist::markov
