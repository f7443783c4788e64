#include "markov/solve/long_run/gathered_classes.hpp"

namespace dist::markov {

GatheredClasses::GatheredClasses(const LongRun& question, const Classes& classes,
                                 std::span<const Index> chosen) {
  const Block& graph = question.equations.graph;
  Comm& comm = graph.comm();
  const Buffer<Index> number = graph.numbers_of_slots();
  std::vector<std::vector<Row>> rows(comm.size());
  std::vector<std::vector<Index>> next(comm.size());
  std::vector<std::vector<double>> chances(comm.size());
  for (const Index one : chosen) {
    const int to = graph.layout->blocks().owner(classes.leader(one));
    for (const Index state : classes.members(one)) {
      for (const Index row : graph.rows_of(state)) {
        if (!classes.has_row(state, row)) continue;
        rows[to].push_back({question.equations.reward_bounds(row), question.speed(row),
                            classes.leader(one), number[state], row,
                            graph.transitions_of(row).size()});
        for (const Index k : graph.transitions_of(row)) {
          next[to].push_back(number[graph.next_slot[k]]);
          chances[to].push_back(graph.probability[k]);
        }
      }
    }
  }
  rows_ = deliver(comm, std::move(rows));
  next_ = deliver(comm, std::move(next));
  chances_ = deliver(comm, std::move(chances));
  for (std::size_t taken = 0; Row & row : rows_)
    row.first = std::exchange(taken, taken + row.transitions);
  std::ranges::sort(rows_, {}, [](const Row& row) { return std::pair{row.leader, row.first}; });
}

void GatheredClasses::for_each(
    ClassModel& model, const std::function<void(Index, std::span<const Index>)>& visit) const {
  std::vector<Index> states;
  for (auto row = rows_.begin(); row != rows_.end();) {
    const Index leader = row->leader;
    states.clear();
    for (auto later = row; later != rows_.end() && later->leader == leader; ++later) {
      if (states.empty() || states.back() != later->state) states.push_back(later->state);
    }
    model.clear();
    for (const Index state : states) {
      for (; row != rows_.end() && row->state == state; ++row) {
        for (std::size_t k = row->first; k < row->first + row->transitions; ++k) {
          const auto place = std::ranges::lower_bound(states, next_[k]) - states.begin();
          model.rows.add_transition(static_cast<Index>(place), chances_[k]);
        }
        model.end_row(row->origin, row->reward, row->speed);
      }
      model.rows.end_state();
    }
    model.rows.total_states = model.rows.states();
    visit(leader, states);
  }
}

}  // namespace dist::markov
