#include "learn/server/folds.hpp"

#include <fmt/core.h>

#include "base/machine.hpp"
#include "learn/server/train.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::ps {

Folds::Folds(Comm& comm, const Task& task, int count, std::span<const Range> row_numbers)
    : count_(count) {
  for (const Range run : row_numbers) {
    for (auto i = run.begin; i < run.end; ++i) fold_of_row_.push_back(static_cast<int>(i % count));
  }
  const learn::Examples& examples = task.examples;
  std::vector<int> lowest(std::max<std::size_t>(task.classes.size(), 1), count);
  std::vector<int> highest(lowest.size(), -1);
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    if (examples.weight(i) == 0) continue;
    const int k = task.classes.empty() ? 0 : static_cast<int>(examples.targets[i]);
    lowest[k] = std::min(lowest[k], fold_of_row_[i]);
    highest[k] = std::max(highest[k], fold_of_row_[i]);
  }
  allreduce(comm, std::span(lowest), Min{});
  allreduce(comm, std::span(highest), Max{});
  const std::int64_t rows = allreduce(comm, examples.size(), Sum{});
  agree(comm, [&] {
    if (rows < count) {
      throw InputError("train.folds", fmt::format("{} rows cannot fill {} folds", rows, count),
                       "use fewer folds");
    }
    for (std::size_t k = 0; k < lowest.size(); ++k) {
      if (lowest[k] != highest[k]) continue;
      const std::string which = task.classes.empty()
                                    ? "with a weight"
                                    : fmt::format("of the class '{}'", task.classes[k]);
      throw InputError(
          "train.folds",
          fmt::format("all rows {} are in one fold, so the other folds cannot learn them", which),
          "use another number of folds, or add or remove such rows");
    }
    require_memory(sizeof(learn::Entry) * 1.0 * examples.entries.size() +
                       sizeof(learn::Residue) * 1.0 * examples.residues.size() +
                       sizeof(double) * 1.0 * examples.dense_values.size(),
                   "the copy of the rows for cross-validation", comm.ranks_on_my_node());
  });
}

Folds::Held Folds::hold_out(Comm& comm, const Task& task, int fold, const Options& options,
                            const Hooks& hooks, std::optional<Snapshot>* last) const {
  const auto rows_where = [&](bool in_fold) {
    return agree(comm, [&] {
      Buffer<learn::Row> rows;
      for (learn::Row i = 0; i < fold_of_row_.size(); ++i) {
        if ((fold_of_row_[i] == fold) == in_fold) rows.push_back(i);
      }
      return task.examples.select(rows);
    });
  };
  const Result result = train(comm, task.with_examples(rows_where(false)), options, hooks,
                              last != nullptr ? *last : std::nullopt);
  if (result.stop == Stop::interrupted || result.stop == Stop::diverged) return {result.stop};
  if (last != nullptr) *last = Snapshot{.model = result.model};

  const learn::Examples held = rows_where(true);
  const learn::Model model = select_features(comm, result.model, held);
  learn::Predictor predictor(model);
  std::array<double, 2> sums{};
  for (std::int64_t i = 0; i < held.size(); ++i) {
    if (held.weight(i) == 0) continue;
    predictor.predict(held, i);
    sums[0] += held.weight(i) * predictor.loss(held.targets[i]);
    sums[1] += held.weight(i);
  }
  allreduce(comm, std::span(sums), Sum{});
  return {result.stop, sums[0], sums[1]};
}

}  // namespace dist::ps
