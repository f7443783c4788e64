#include "formats/mdp/table.hpp"

#include <algorithm>
#include <numeric>

#include "collective/collective.hpp"
#include "core/machine.hpp"
#include "formats/mdp/block_builder.hpp"
#include "formats/mdp/table_part.hpp"

namespace dist::formats {
namespace {

using mdp::Index;

// A block's transitions, grouped by state as they arrive. The next states and probabilities go
// straight to the builder.
class StateGroups {
 public:
  StateGroups(BlockBuilder& builder, Index first_state, const std::vector<std::int64_t>& counts)
      : builder_(builder),
        first_state_(first_state),
        next_states_(builder.next_states()),
        probabilities_(builder.probabilities()),
        actions_(next_states_.size()),
        payoffs_(next_states_.size()),
        ends_(counts.size()) {
    std::exclusive_scan(counts.begin(), counts.end(), ends_.begin(), std::int64_t{0});
  }

  void add(const Transition& row) { put(ends_[row.state - first_state_]++, row); }

  void build() {
    std::int64_t begin = 0;
    for (const std::int64_t end : ends_) {
      sort({begin, end});
      while (begin < end) begin = add_row(begin, end);
      builder_.end_state();
    }
    builder_.finish();
  }

 private:
  void put(std::int64_t place, const Transition& row) {
    actions_[place] = row.action;
    next_states_[place] = row.next_state;
    probabilities_[place] = row.probability;
    payoffs_[place] = row.payoff;
  }

  // By every field, so that sums do not depend on the order of the file's rows or of arrival.
  void sort(Range group) {
    sorted_.clear();
    for (std::int64_t i = group.begin; i < group.end; ++i) {
      sorted_.push_back({0, actions_[i], next_states_[i], probabilities_[i], payoffs_[i]});
    }
    std::ranges::sort(sorted_, {}, [](const Transition& row) {
      return std::tie(row.action, row.next_state, row.probability, row.payoff);
    });
    for (const Transition& row : sorted_) put(group.begin++, row);
  }

  // Adds the action whose transitions start at `begin`, and returns where they end.
  std::int64_t add_row(std::int64_t begin, std::int64_t group_end) {
    double chance = 0;
    double weighted = 0;
    bool constant = true;
    std::int64_t end = begin;
    for (; end < group_end && actions_[end] == actions_[begin]; ++end) {
      chance += probabilities_[end];
      weighted += probabilities_[end] * payoffs_[end];
      constant = constant && payoffs_[end] == payoffs_[begin];
    }
    builder_.add_row(actions_[begin], {begin, end}, constant ? payoffs_[begin] : weighted / chance);
    return end;
  }

  BlockBuilder& builder_;
  Index first_state_;
  std::span<Index> next_states_;
  std::span<double> probabilities_;
  Buffer<Index> actions_;
  Buffer<double> payoffs_;
  std::vector<std::int64_t> ends_;
  std::vector<Transition> sorted_;
};

// A batch from each rank at a time, which bounds what is in flight.
void send_to_owners(Comm& comm, std::deque<Buffer<Transition>> batches, const Numbering& states,
                    const Numbering& actions, StateGroups& groups) {
  const std::int64_t rounds = allreduce(comm, std::ssize(batches), Max{});
  for (batches.resize(rounds); !batches.empty(); batches.pop_front()) {
    std::vector<std::vector<Transition>> outgoing(comm.size());
    for (Transition row : batches.front()) {
      row.state = states.numbers[row.state];
      row.action = actions.numbers[row.action];
      row.next_state = states.numbers[row.next_state];
      if (const int owner = owner_of(states.cuts, row.state); owner == comm.rank()) {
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
  return number_labels(comm, seen.labels.list(), std::move(seen.sightings));
}

}  // namespace

NamedModel read_transitions(Comm& comm, const ModelRequest& request) {
  const TransitionTable table = agree(comm, [&] { return TransitionTable(request.path); });
  TablePart part = agree(comm, [&] { return parse_part(comm, table); });
  Numbering states = number(comm, std::move(part.states));
  const Numbering actions = number(comm, std::move(part.actions));

  NamedModel model{.block = {.total_states = static_cast<Index>(states.cuts.back()),
                             .first_state = states.names.first},
                   .states = std::move(states.names),
                   .actions = {.list = LabelList(allgather_joined(comm, actions.names.list.text())),
                               .integers = actions.names.integers},
                   .objective = table.objective};
  const auto size_of = [&](std::int64_t state_count, std::int64_t transitions) {
    const std::int64_t rows = std::min(transitions, state_count * model.actions.list.size());
    return mdp::ModelSize{state_count, rows, transitions};
  };
  const Range block{states.cuts[comm.rank()], states.cuts[comm.rank() + 1]};
  const std::int64_t mine = std::reduce(states.weights.begin(), states.weights.end());
  const mdp::ModelSize whole = size_of(states.cuts.back(), allreduce(comm, mine, Sum{}));
  if (whole.transitions == 0) {
    throw AgreedError(InputError(request.path, "the table has a header and no rows",
                                 "add a row for each transition"));
  }

  std::vector<bool> terminal = find_terminal(comm, request, model.states, block);
  BlockBuilder builder = agree(comm, [&] {
    request.admit(whole);
    require_memory(24.0 * mine, "sorting " + request.path, comm.ranks_on_my_node());
    return BlockBuilder(model, size_of(block.size(), mine), std::move(terminal), request.normalize,
                        [&](Index state, std::optional<Index> action) {
                          return table.locate_row(model, state, action);
                        });
  });
  StateGroups groups(builder, model.block.first_state, states.weights);
  send_to_owners(comm, std::move(part.batches), states, actions, groups);
  agree(comm, [&] { groups.build(); });
  return model;
}

}  // namespace dist::formats
