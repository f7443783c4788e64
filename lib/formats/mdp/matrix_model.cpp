#include "formats/mdp/matrix_model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "collective/collective.hpp"
#include "core/machine.hpp"
#include "formats/mdp/block_builder.hpp"
#include "formats/mdp/numbering.hpp"

namespace dist::formats {
namespace {

using mdp::Index;

Range rows_of(const MatrixModel& stored, Range states) {
  return {states.begin * stored.actions(), states.end * stored.actions()};
}

void admit(const Comm& comm, const MatrixModel& stored, std::int64_t entries,
           const ModelRequest& request) {
  const MatrixShape& shape = stored.transitions->shape();
  const mdp::ModelSize size{stored.states(), std::min(shape.rows, entries), entries};
  check_index_limits(shape.name, size, comm.size());
  request.admit(size);
  // While a block is read, even an empty row has a start and a payoff.
  require_memory(16.0 * shape.rows / comm.size(), "reading " + shape.name, comm.ranks_on_my_node());
}

// Each rank counts the entries of an equal share of the states, to learn where the blocks end.
Range choose_block(Comm& comm, const MatrixModel& stored, const ModelRequest& request) {
  const MatrixShape& shape = stored.transitions->shape();
  const Range share = block_of(stored.states(), comm.rank(), comm.size());
  const Buffer<std::int64_t> starts = agree(comm, [&] {
    admit(comm, stored, std::max<std::int64_t>(shape.entries, 0), request);
    return stored.transitions->row_starts(rows_of(stored, share));
  });
  const std::int64_t entries = allreduce(comm, starts.back(), Sum{});
  agree(comm, [&] {
    check_entry_count(shape, entries);
    if (shape.entries < 0) admit(comm, stored, entries, request);
  });
  const auto cuts = cut_by_weight(comm, {0, stored.states()}, [&](std::int64_t state) {
    const std::int64_t before = std::clamp(state, share.begin, share.end) - share.begin;
    return starts[before * stored.actions()];
  });
  return {cuts[comm.rank()], cuts[comm.rank() + 1]};
}

void add_rows(BlockBuilder& builder, const MatrixModel& stored, const StoredRows& rows) {
  const std::vector<double> payoffs = stored.payoffs(rows);
  const double infinity = std::numeric_limits<double>::infinity();
  const double unavailable = stored.objective == mdp::Objective::minimize ? infinity : -infinity;
  const std::int64_t actions = stored.actions();
  for (std::size_t row = 0; row < payoffs.size();) {
    for (Index action = 0; action < actions; ++action, ++row) {
      const Range entries{rows.starts[row], rows.starts[row + 1]};
      const bool empty =
          std::ranges::all_of(rows.probabilities.subspan(entries.begin, entries.size()),
                              [](double chance) { return chance == 0; });
      if (!empty && payoffs[row] != unavailable) builder.add_row(action, entries, payoffs[row]);
    }
    builder.end_state();
  }
  builder.finish();
}

}  // namespace

void MatrixModel::check_shape() const {
  const MatrixShape& shape = transitions->shape();
  if (shape.rows > 0 && shape.columns > 0 && shape.rows % shape.columns == 0 &&
      actions() <= mdp::max_index) {
    return;
  }
  throw InputError(shape.name,
                   fmt::format("the matrix is {} x {}, which is not (states * actions) x states",
                               shape.rows, shape.columns),
                   "put the transitions of state s and action a in row s * actions + a");
}

void MatrixModel::refuse_payoffs(const std::string& name, const std::string& shape) const {
  throw InputError(name,
                   fmt::format("its shape is {}, but {} has {} states and {} actions", shape,
                               transitions->shape().name, states(), actions()),
                   "use the payoffs that belong to this model: a row a state, a column an action");
}

NamedModel read_matrices(Comm& comm, const MatrixModel& stored, const ModelRequest& request) {
  const Range block = choose_block(comm, stored, request);
  const Range rows = rows_of(stored, block);
  NamedModel model{.block = {.total_states = static_cast<Index>(stored.states()),
                             .first_state = static_cast<Index>(block.begin)},
                   .objective = stored.objective};
  std::vector<bool> terminal = find_terminal(comm, request, model.states, block);
  const auto starts = agree(comm, [&] { return stored.transitions->row_starts(rows); });
  const std::int64_t entries = starts.back();
  const std::int64_t entries_before = exscan(comm, entries, Sum{}, 0);

  agree(comm, [&] {
    BlockBuilder builder(model, {block.size(), std::min(rows.size(), entries), entries},
                         std::move(terminal), request.normalize, [&](Index, std::optional<Index>) {
                           return BlockBuilder::Place{request.path};
                         });
    stored.transitions->read(rows, starts, entries_before, builder.next_states(),
                             builder.probabilities());
    add_rows(builder, stored, {block, starts, builder.next_states(), builder.probabilities()});
  });
  return model;
}

}  // namespace dist::formats
