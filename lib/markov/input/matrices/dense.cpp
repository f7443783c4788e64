// One .npz of dense arrays: pymdptoolbox's P (A, S, S) or QuantEcon's Q (S, A, S), and R. Or
// QuantEcon's Q (L, S) and R (L,) for the L pairs that s_indices and a_indices list.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.hpp"
#include "formats/numpy/npy.hpp"
#include "markov/input/matrices/formats.hpp"

namespace dist::formats {
namespace {

// An array by state, action and next state, with the first two in either order.
struct Cube {
  NpzArchive archive;
  std::string name;
  int state_axis = 0;

  // Reads the part for `states` in the order of the file, and visits what is not 0.
  void scan(Range states, const EntryVisitor& visit) const {
    StoredArray array = archive.open(name);
    const std::vector<std::int64_t>& shape = array.shape();
    std::array<Range, 3> box{Range{0, shape[0]}, Range{0, shape[1]}, Range{0, shape[2]}};
    box[state_axis] = states;
    const int action_axis = 1 - state_axis;
    const int slow = array.fortran_order() ? 2 : 0;
    const int fast = 2 - slow;

    std::vector<double> run(box[fast].size());
    std::array<std::int64_t, 3> at{};
    for (at[slow] = box[slow].begin; at[slow] < box[slow].end; ++at[slow]) {
      for (at[1] = box[1].begin; at[1] < box[1].end; ++at[1]) {
        at[fast] = box[fast].begin;
        array.read((at[slow] * shape[1] + at[1]) * shape[fast] + at[fast], std::span(run));
        for (const double value : run) {
          const std::int64_t row = at[state_axis] * shape[action_axis] + at[action_axis];
          if (value != 0) visit(row, static_cast<Index>(at[2]), value);
          ++at[fast];
        }
      }
    }
  }
};

// Each row's expectation of a reward that depends on the next state too.
std::vector<double> expected_rewards(const Cube& rewards, std::int64_t actions,
                                     const StoredRows& rows, bool& has_means) {
  std::vector<double> means(rows.states.size() * actions), latest(means.size());
  std::vector<std::int64_t> paying(means.size());
  rewards.scan(rows.states, [&](std::int64_t model_row, Index next, double reward) {
    const std::int64_t row = model_row - rows.states.begin * actions;
    const auto begin = rows.next_states.begin();
    const auto end = begin + rows.starts[row + 1];
    const auto entry = std::lower_bound(begin + rows.starts[row], end, next);
    if (entry == end || *entry != next) return;
    means[row] += rows.probabilities[entry - begin] * reward;
    has_means = has_means || (paying[row] > 0 && reward != latest[row]);
    latest[row] = reward;
    ++paying[row];
  });
  for (std::size_t row = 0; row < means.size(); ++row) {
    double sum = 0;
    for (std::int64_t i = rows.starts[row]; i < rows.starts[row + 1]; ++i)
      sum += rows.probabilities[i];
    means[row] /= sum;
    has_means =
        has_means || (latest[row] != 0 && paying[row] < rows.starts[row + 1] - rows.starts[row]);
  }
  return means;
}

std::vector<double> repeat_rewards(StoredArray rewards, std::int64_t times, Range states) {
  std::vector<double> repeated;
  for (const double reward : rewards.read_rows(states.begin, states.size())) {
    repeated.insert(repeated.end(), times, reward);
  }
  return repeated;
}

// The row of the model that each pair stands for.
std::vector<std::int64_t> rows_of_pairs(const NpzArchive& archive, std::int64_t states,
                                        std::int64_t pairs, std::int64_t& actions) {
  const auto indices = [&](const char* name, std::int64_t limit) {
    StoredArray array = archive.open(name);
    std::vector<std::int64_t> values(array.size());
    array.read(0, std::span(values));
    if (array.size() != pairs ||
        !std::ranges::all_of(values, [&](std::int64_t i) { return 0 <= i && i < limit; })) {
      throw InputError(array.name(),
                       fmt::format("is not {} numbers from 0 to {}", pairs, limit - 1),
                       "give each row of Q its state and its action");
    }
    return values;
  };
  std::vector<std::int64_t> rows = indices("s_indices", states);
  const std::vector<std::int64_t> pair_actions = indices("a_indices", max_index);
  actions = std::ranges::max(pair_actions) + 1;
  for (std::int64_t i = 0; i < pairs; ++i) rows[i] = rows[i] * actions + pair_actions[i];
  std::vector<std::int64_t> sorted = rows;
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    throw InputError(
        archive.open("a_indices").name(),
        fmt::format("state {}, action {} is listed twice", *twice / actions, *twice % actions),
        "give each pair once");
  }
  return rows;
}

MatrixModel open_pairs(const NpzArchive& archive) {
  const StoredArray stored = archive.open("Q");
  if (stored.shape().size() != 2 || stored.size() == 0) {
    throw InputError(stored.name(), fmt::format("its shape is {}", stored.shape_text()),
                     "with s_indices and a_indices, save Q as a dense array of (pairs, states)");
  }
  const std::int64_t pairs = stored.shape()[0];
  const std::int64_t states = stored.shape()[1];
  std::int64_t actions = 0;
  const auto row_of = std::make_shared<const std::vector<std::int64_t>>(
      rows_of_pairs(archive, states, pairs, actions));
  const auto scan = [=](Range, const EntryVisitor& visit) {
    StoredArray array = archive.open("Q");
    const bool by_columns = array.fortran_order();
    std::vector<double> run(by_columns ? pairs : states);
    for (std::int64_t i = 0; i < (by_columns ? states : pairs); ++i) {
      array.read(i * std::ssize(run), std::span(run));
      for (std::int64_t k = 0; k < std::ssize(run); ++k) {
        if (run[k] == 0) continue;
        visit((*row_of)[by_columns ? k : i], static_cast<Index>(by_columns ? i : k), run[k]);
      }
    }
  };
  MatrixModel model{
      .transitions = scattered_entries({stored.name(), states * actions, states}, scan),
      .objective = markov::Sense::maximize};
  if (const StoredArray rewards = archive.open("R"); rewards.shape() != std::vector{pairs}) {
    throw InputError(
        rewards.name(),
        fmt::format("its shape is {}, but Q has {} pairs", rewards.shape_text(), pairs),
        "give one reward for each pair");
  }
  model.payoffs = [=](const StoredRows& rows) {
    const Range mine{rows.states.begin * actions, rows.states.end * actions};
    std::vector<double> rewards(mine.size(), -std::numeric_limits<double>::infinity());
    const std::vector<double> all = archive.open("R").read_all();
    for (std::int64_t i = 0; i < pairs; ++i) {
      if (mine.contains((*row_of)[i])) rewards[(*row_of)[i] - mine.begin] = all[i];
    }
    return rewards;
  };
  return model;
}

}  // namespace

MatrixModel open_dense(const std::vector<std::string>& files) {
  const NpzArchive archive(files[0]);
  if (archive.contains("format")) {
    throw InputError(files[0], "is a sparse matrix, and only a part of a model",
                     "call it P.npz, put cost.npy or reward.npy beside it, and name their folder");
  }
  if (archive.contains("P") && archive.contains("Q")) {
    throw InputError(files[0], "holds both P and Q", "keep only the one with the transitions");
  }
  if (archive.contains("s_indices") || archive.contains("a_indices")) return open_pairs(archive);
  const Cube cube = archive.contains("Q") ? Cube{archive, "Q", 0} : Cube{archive, "P", 1};
  const StoredArray stored = archive.open(cube.name);
  const std::vector<std::int64_t>& shape = stored.shape();
  if (shape.size() != 3 || shape[cube.state_axis] != shape[2] || stored.size() == 0) {
    throw InputError(stored.name(), fmt::format("its shape is {}", stored.shape_text()),
                     "save P as (actions, states, states), or Q as (states, actions, states), "
                     "or Q as (pairs, states) with s_indices and a_indices");
  }
  const std::int64_t states = shape[2];
  const std::int64_t actions = shape[1 - cube.state_axis];
  const auto scan = [=](Range rows, const EntryVisitor& visit) {
    cube.scan({rows.begin / actions, rows.end / actions}, visit);
  };
  MatrixModel model{
      .transitions = scattered_entries({stored.name(), states * actions, states}, scan),
      .objective = markov::Sense::maximize};
  model.check_shape();

  const StoredArray rewards = archive.open("R");
  const std::size_t axes = rewards.shape().size();
  if (rewards.shape() != std::vector{states} && rewards.shape() != std::vector{states, actions} &&
      rewards.shape() != shape) {
    model.refuse_payoffs(rewards.name(), rewards.shape_text());
  }
  model.payoffs = [=, has_means = model.has_mean_payoffs](const StoredRows& rows) {
    if (axes == 3)
      return expected_rewards({archive, "R", cube.state_axis}, actions, rows, *has_means);
    return repeat_rewards(archive.open("R"), axes == 1 ? actions : 1, rows.states);
  };
  return model;
}

}  // namespace dist::formats
