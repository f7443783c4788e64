#include "markov/model/controller.hpp"

namespace dist::markov {

void Controller::add_stage(std::span<const Index> rows,
                           const std::function<Bounds(Index)>& value_of) {
  const Index added = moves.empty() ? 0 : moves.back().memory + 1;
  for (Index state = 0; state < std::ssize(rows); ++state)
    moves.push_back(
        {.state = state, .memory = added, .row = rows[state], .value = value_of(state)});
}

void Controller::number_stages(Index stages, bool is_endless) {
  memory = Memory::stage;
  std::ranges::reverse(moves);
  for (Move& move : moves) {
    move.memory = stages - 1 - move.memory;
    move.next_memory = std::min(move.memory + 1, is_endless ? stages - 1 : stages);
  }
  for (auto first = moves.begin(); first != moves.end(); first += std::ssize(moves) / stages)
    std::reverse(first, first + std::ssize(moves) / stages);
}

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

void PolicyTable::sort() {
  const auto key = [](const Line& line) {
    return std::tuple{line.memory, line.state, line.action, line.next_memory};
  };
  if (!std::ranges::is_sorted(lines, {}, key)) std::ranges::sort(lines, {}, key);
}

Index PolicyTable::stages(Comm& comm) const {
  Index last = 0;
  for (const Line& line : lines) last = std::max(last, line.memory);
  return 1 + allreduce(comm, last, Max{});
}

bool PolicyTable::is_randomised(Comm& comm) const {
  const auto is_unsure = [](const Line& line) { return line.probability < 1; };
  return allreduce(comm, int{std::ranges::any_of(lines, is_unsure)}, Max{}) != 0;
}

PolicyTable lines_of(std::span<const Index> actions, std::int64_t stages, Range states) {
  PolicyTable table{stages > 1 ? Controller::Memory::stage : Controller::Memory::none};
  table.lines.reserve(actions.size());
  for (Index stage = 0; stage < stages; ++stage) {
    const Index next = stage + (stage + 1 < stages ? 1 : 0);
    for (Index own = 0; own < states.size(); ++own) {
      table.lines.push_back({static_cast<Index>(states.begin + own), stage,
                             actions[(stages - 1 - stage) * states.size() + own], next});
    }
  }
  return table;
}

std::vector<Index> actions_of(const PolicyTable& table, std::int64_t stages, Range states) {
  std::vector<Index> actions(stages * states.size(), no_action);
  for (const PolicyTable::Line& line : table.lines)
    actions[(stages - 1 - line.memory) * states.size() + line.state - states.begin] = line.action;
  return actions;
}

}  // namespace dist::markov
