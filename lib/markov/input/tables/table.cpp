#include "markov/input/tables/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/text/pieces.hpp"
#include "markov/input/tables/table_part.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::formats {
namespace {

using Batches = std::deque<Buffer<Transition>>;

// A block's transitions, grouped by state as they arrive.
class StateGroups {
 public:
  static constexpr double entry_bytes = 24;

  StateGroups(Index first_state, const std::vector<std::int64_t>& counts)
      : first_state_(first_state), ends_(counts.size()) {
    std::exclusive_scan(counts.begin(), counts.end(), ends_.begin(), std::int64_t{0});
    entries_.resize(std::reduce(counts.begin(), counts.end()));
  }

  void add(const Transition& row) {
    entries_[ends_[row.state - first_state_]++] = {row.action, row.next_state, row.weight,
                                                   row.payoff};
  }

  // By every field, so that sums do not depend on the order of the file's rows or of arrival.
  void sort() {
    auto begin = entries_.begin();
    for (const std::int64_t end : ends_) {
      std::sort(std::exchange(begin, entries_.begin() + end), entries_.begin() + end);
    }
  }

  // The largest rate at which a state is left under one action.
  double fastest_rate() const {
    double fastest = 0;
    const auto add_up = [&](Index state, std::span<const Entry> row) {
      double leaving = 0;
      for (const Entry& entry : row) leaving += entry.next_state == state ? 0 : entry.weight;
      if (std::isfinite(row[0].payoff)) fastest = std::max(fastest, leaving);
    };
    for_each_row(add_up, [] {});
    return fastest;
  }

  markov::Model build(Index total_states, const markov::ModelSize& size,
                      const markov::BuildOptions& options, bool& has_mean_payoffs) const {
    markov::ModelBuilder builder(total_states, first_state_, size, options);
    const auto add_row = [&](Index state, std::span<const Entry> row) {
      double total = 0;
      double weighted = 0;
      bool is_constant = true;
      for (const Entry& entry : row) {
        builder.add_transition(entry.next_state, entry.weight);
        total += entry.weight;
        weighted += entry.weight == 0 ? 0 : entry.weight * entry.payoff;
        is_constant = is_constant && entry.payoff == row[0].payoff;
      }
      if (!is_constant && options.uniform_rate > 0) {
        const markov::FaultSite at = options.locate(state, row[0].action);
        throw InputError(
            at.where,
            fmt::format("the rows of state {}, action {} differ in payoff", at.state, at.action),
            "with rates, repeat the payoff for a unit of time on each row of a state and action");
      }
      has_mean_payoffs = has_mean_payoffs || !is_constant;
      builder.end_row(row[0].action, is_constant || total == 0 ? row[0].payoff : weighted / total);
    };
    for_each_row(add_row, [&] { builder.end_state(); });
    return std::move(builder).finish();
  }

 private:
  struct Entry {
    Index action, next_state;
    double weight, payoff;
    auto operator<=>(const Entry&) const = default;
  };

  void for_each_row(const auto& visit_row, const auto& end_state) const {
    std::int64_t begin = 0;
    for (Index state = first_state_; const std::int64_t group_end : ends_) {
      for (std::int64_t end = begin; begin < group_end; begin = end) {
        while (end < group_end && entries_[end].action == entries_[begin].action) ++end;
        visit_row(state, std::span(entries_).subspan(begin, end - begin));
      }
      end_state();
      ++state;
    }
  }

  Index first_state_;
  Buffer<Entry> entries_;
  std::vector<std::int64_t> ends_;
};

void renumber(Batches& batches, const Numbering& states, const Numbering& actions) {
  for (Buffer<Transition>& batch : batches) {
    for (Transition& row : batch) {
      row.state = states.numbers[row.state];
      row.action = actions.numbers[row.action];
      row.next_state = states.numbers[row.next_state];
    }
  }
}

struct Endings {
  std::vector<Index> terminal;
  std::vector<Index> ended;  // as in NamedModel
};

// Collective. Nothing is paid after a transition that is marked done. Its next state is terminal if
// it has no rows, or only free self-loops that are done too. A goal counts as reached. Any other
// such transition is led to a new last state. A property can name any state, so for
// properties each is led to a copy of its next state instead. The copies follow the new state.
Endings end_episodes(Comm& comm, const ModelRequest& request, Batches& batches, Numbering& states) {
  const auto for_each_row = [&](const auto& visit) {
    for (Buffer<Transition>& batch : batches) std::ranges::for_each(batch, visit);
  };
  const auto distinct = [](std::vector<Index> all) {
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
  };
  std::vector<Index> targets;
  for_each_row([&](const Transition& row) {
    if (row.is_done) targets.push_back(row.next_state);
  });
  targets = distinct(allgather_joined(comm, distinct(std::move(targets))));

  enum : std::int32_t { ends, goes_on, is_goal };
  std::vector<std::int32_t> kinds(targets.size(), ends);
  const auto kind_of = [&](Index state) {
    const auto found = std::ranges::lower_bound(targets, state);
    return found != targets.end() && *found == state ? &kinds[found - targets.begin()] : nullptr;
  };
  for_each_row([&](const Transition& row) {
    std::int32_t* kind = kind_of(row.state);
    const bool is_free_loop = row.is_done && row.next_state == row.state && row.payoff == 0;
    if (kind != nullptr && !is_free_loop) *kind = goes_on;
  });
  const Range block{states.cuts[comm.rank()], states.cuts[comm.rank() + 1]};
  const std::vector<bool> goals =
      find_states(comm, request.path, "goal", request.goal, states.names, block);
  std::vector<std::int32_t> is_a_goal(targets.size());
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (block.contains(targets[i]) && goals[targets[i] - block.begin]) is_a_goal[i] = 1;
  }
  allreduce(comm, std::span(kinds), Max{});
  allreduce(comm, std::span(is_a_goal), Max{});

  std::vector<Index> terminal, ended;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (kinds[i] == goes_on && request.for_properties) {
      ended.push_back(targets[i]);
    } else if (kinds[i] == goes_on && is_a_goal[i] != 0) {
      kinds[i] = is_goal;
    }
    if (kinds[i] == ends) terminal.push_back(targets[i]);
  }
  if (std::ranges::count(kinds, goes_on) == 0) return {terminal};
  const auto end = static_cast<Index>(states.cuts.back());
  for_each_row([&](Transition& row) {
    if (!row.is_done || *kind_of(row.next_state) != goes_on) return;
    const auto copy = std::ranges::lower_bound(ended, row.next_state) - ended.begin();
    row.next_state = ended.empty() ? end : end + 1 + static_cast<Index>(copy);
  });
  for (std::size_t added = 0; added <= ended.size(); ++added) {
    terminal.push_back(static_cast<Index>(states.cuts.back()++));
    if (comm.rank() < comm.size() - 1) continue;
    states.names.list.push_back(end_label);
    states.weights.push_back(0);
  }
  return {terminal, ended};
}

// A batch from each rank at a time, which bounds what is in flight.
void send_to_owners(Comm& comm, Batches batches, const std::vector<std::int64_t>& cuts,
                    StateGroups& groups) {
  const std::int64_t rounds = allreduce(comm, std::ssize(batches), Max{});
  for (batches.resize(rounds); !batches.empty(); batches.pop_front()) {
    std::vector<std::vector<Transition>> outgoing(comm.size());
    for (const Transition& row : batches.front()) {
      if (const int owner = owner_of(cuts, row.state); owner == comm.rank()) {
        groups.add(row);
      } else {
        outgoing[owner].push_back(row);
      }
    }
    for (const std::vector<Transition>& rows : all_to_all(comm, std::move(outgoing))) {
      for (const Transition& row : rows) groups.add(row);
    }
  }
}

Numbering number(Comm& comm, SeenLabels seen) {
  return number_labels(comm, seen.labels.list(), std::move(seen.weights));
}

std::vector<std::string> warnings_of(const TableReading& reading) {
  std::string unused;
  for (const auto& [name, role] : reading.columns) {
    if (role == "unused") unused += (unused.empty() ? "" : ", ") + in_quotes(name);
  }
  if (unused.empty()) return {};
  return {reading.path + ": left unused: " + unused};
}

}  // namespace

NamedModel read_transitions(Comm& comm, const ModelRequest& request) {
  const TransitionTable table = agree(comm, [&] { return TransitionTable(request); });
  on_first_rank(comm, [&] { check_unused(table, request); });
  TablePart part = read_pieces(
      comm, [&](bool follows_quotes) { return parse_part(comm, table, request, follows_quotes); });
  Numbering states = number(comm, std::move(part.states));
  const Numbering actions = number(comm, std::move(part.actions));
  for (const Numbering* labels : {&std::as_const(states), &actions}) {
    if (labels->spelled_twice.size() == 0) continue;
    on_first_rank(comm,
                  [&] { refuse_two_spellings(table, labels->spelled_twice, labels == &states); });
  }
  renumber(part.batches, states, actions);
  const Endings endings =
      table.done ? end_episodes(comm, request, part.batches, states) : Endings{};

  const std::int64_t mine = std::reduce(states.weights.begin(), states.weights.end());
  NamedModel model{.states = std::move(states.names),
                   .actions = {.list = LabelList(allgather_joined(comm, actions.names.list.text())),
                               .integers = actions.names.integers},
                   .objective = table.objective,
                   .reading = table.reading(allreduce(comm, mine, Sum{})),
                   .ended = endings.ended};
  model.warnings = warnings_of(*model.reading);
  if (model.reading->rows == 0) {
    throw AgreedError(InputError(request.path, "the table has a header and no rows",
                                 "add a row for each transition"));
  }
  const auto size_of = [&](std::int64_t state_count, std::int64_t transitions) {
    const std::int64_t rows = std::min(transitions, state_count * model.actions.list.size());
    return markov::ModelSize{state_count, rows, transitions};
  };
  const Range block{states.cuts[comm.rank()], states.cuts[comm.rank() + 1]};
  markov::BuildOptions options = build_options(comm, request, model, block);
  for (const Index state : endings.terminal) {
    if (block.contains(state)) options.terminal[state - block.begin] = true;
  }
  const std::vector<bool> is_goal =
      find_states(comm, request.path, "goal", request.goal, model.states, block);
  for (Index state = 0; state < block.size(); ++state) {
    if (is_goal[state] && states.weights[state] == 0) options.terminal[state] = true;  // no rows
  }
  options.locate = std::bind_front(locate_row, std::cref(table), std::cref(model));

  StateGroups groups = agree(comm, [&] {
    request.admit(size_of(states.cuts.back(), model.reading->rows),
                  StateGroups::entry_bytes * static_cast<double>(model.reading->rows));
    return StateGroups(static_cast<Index>(block.begin), states.weights);
  });
  send_to_owners(comm, std::move(part.batches), states.cuts, groups);
  groups.sort();
  if (table.has_rates) {
    model.uniform_rate = markov::uniform_rate_above(allreduce(comm, groups.fastest_rate(), Max{}));
    options.uniform_rate = model.uniform_rate;
  }
  model.block = agree(comm, [&] {
    return groups.build(static_cast<Index>(states.cuts.back()), size_of(block.size(), mine),
                        options, model.has_mean_payoffs);
  });
  return model;
}

}  // namespace dist::formats
