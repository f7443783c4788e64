#include "markov/input/matrices/matrix_model.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "markov/input/numbering.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::formats {
namespace {

Range rows_of(const MatrixModel& stored, Range states) {
  return {states.begin * stored.actions(), states.end * stored.actions()};
}

void admit(const Comm& comm, const MatrixModel& stored, std::int64_t entries,
           const ModelRequest& request) {
  const MatrixShape& shape = stored.transitions->shape();
  const markov::ModelSize size{stored.states(), std::min(shape.rows, entries), entries};
  markov::check_index_limits(shape.name, {.states = size.states}, 1);
  // Even an empty row has a start and a length, and scattered entries are sorted in a copy.
  const double entry_bytes = stored.transitions->is_stored_by_rows() ? 0 : 24;
  request.admit(
      size, 12.0 * static_cast<double>(shape.rows) + entry_bytes * static_cast<double>(entries));
  markov::check_index_limits(shape.name, size, comm.size());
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

void add_rows(markov::ModelBuilder& builder, const MatrixModel& stored, const StoredRows& rows) {
  const std::vector<double> payoffs = stored.payoffs(rows);
  const std::int64_t actions = stored.actions();
  for (std::size_t row = 0; row < payoffs.size();) {
    for (Index action = 0; action < actions; ++action, ++row) {
      const std::int64_t first = rows.starts[row];
      const auto probabilities = rows.probabilities.subspan(first, rows.starts[row + 1] - first);
      if (std::ranges::all_of(probabilities, [](double p) { return p == 0; })) continue;
      builder.add_row(action, rows.next_states.subspan(first, probabilities.size()), probabilities,
                      payoffs[row]);
    }
    builder.end_state();
  }
}

// Passes the block to the builder a piece at a time, where the file allows that.
void read_block(markov::ModelBuilder& builder, const MatrixModel& stored, Range block,
                std::span<const Index> lengths, std::int64_t entries_before) {
  // Rows plus entries of a piece, which then stays in the level 2 cache.
  const std::size_t piece_size = stored.transitions->is_stored_by_rows() ? 32 << 10 : SIZE_MAX;
  Buffer<std::int64_t> starts;
  Buffer<Index> next_states;
  Buffer<double> probabilities;
  auto length = lengths.begin();
  for (Range states{block.begin, block.begin}; states.end < block.end;) {
    starts.assign(1, 0);
    for (states.begin = states.end;
         states.end < block.end && starts.size() + starts.back() < piece_size; ++states.end) {
      for (std::int64_t a = stored.actions(); a > 0; --a)
        starts.push_back(starts.back() + *length++);
    }
    next_states.resize(starts.back());
    probabilities.resize(starts.back());
    stored.transitions->read(rows_of(stored, states), starts, entries_before, next_states,
                             probabilities);
    entries_before += starts.back();
    add_rows(builder, stored, {states, starts, next_states, probabilities});
  }
}

}  // namespace

void MatrixModel::check_shape() const {
  const MatrixShape& shape = transitions->shape();
  if (shape.rows > 0 && shape.columns > 0 && shape.rows % shape.columns == 0 &&
      actions() <= max_index) {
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
  NamedModel model{.objective = stored.objective};
  markov::BuildOptions options = build_options(comm, request, model, block);
  std::int64_t entries = 0;
  const Buffer<Index> lengths = agree(comm, [&] {
    const Buffer<std::int64_t> starts = stored.transitions->row_starts(rows);
    entries = starts.back();
    markov::check_index_limits(request.path, {.transitions = entries}, 1);
    Buffer<Index> differences(rows.size());
    for (std::int64_t i = 0; i < rows.size(); ++i) {
      differences[i] = static_cast<Index>(starts[i + 1] - starts[i]);
    }
    return differences;
  });
  const std::int64_t entries_before = exscan(comm, entries, Sum{}, 0);

  agree(comm, [&] {
    markov::ModelBuilder builder(
        static_cast<Index>(stored.states()), static_cast<Index>(block.begin),
        {block.size(), std::min(rows.size(), entries), entries}, std::move(options));
    read_block(builder, stored, block, lengths, entries_before);
    model.block = std::move(builder).finish();
  });
  model.has_mean_payoffs = *stored.has_mean_payoffs;
  return model;
}

}  // namespace dist::formats
