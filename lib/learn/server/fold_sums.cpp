#include "learn/server/fold_sums.hpp"

#include "base/machine.hpp"
#include "learn/server/products.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::ps {
namespace {

constexpr std::int64_t most_summed_columns = 1024;
constexpr int most_summed_folds = 100;
// Sparse rows are multiplied as dense ones. A path's passes visit an entry about this often.
constexpr double most_products_of_an_entry = 20'000;
constexpr std::int64_t rows_of_a_block = 64;
constexpr std::int64_t rows_for_origin = 1024;

bool do_sums_pay(Comm& comm, const Task& task, int folds, std::int64_t rows) {
  const auto width = static_cast<double>(task.width);
  const auto entries = allreduce(comm, 1.0 * task.examples.entries.size(), Sum{});
  // Each fold has its sums, and its solver two more such matrices.
  const double bytes = 3 * (folds + 2) * width * width * sizeof(double);
  const bool pays =
      task.loss->name() == "squared" && task.examples.offsets.empty() &&
      task.width <= most_summed_columns && folds <= most_summed_folds &&
      width * width * static_cast<double>(rows) <= most_products_of_an_entry * entries &&
      2 * bytes <= static_cast<double>(available_memory(comm.ranks_on_my_node()));
  return allreduce(comm, int{pays}, Min{}) == 1;
}

void spread_row(const Task& task, std::int64_t i, std::span<double> row) {
  const learn::Examples& examples = task.examples;
  std::ranges::fill(row, 0.0);
  for (int j = 0; j < examples.dense_columns; ++j) row[j] = examples.dense_value(i, j);
  for (auto k = examples.starts[i] + examples.dense_columns; k < examples.starts[i + 1]; ++k) {
    const learn::Key key = examples.entries[k].key;
    // A feature beyond the width spoils the sums, and is then refused by train().
    row[std::min<std::int64_t>(key, task.width - 1)] += key < task.width ? examples.value(k) : NAN;
  }
  row[task.width] = examples.targets[i];
  row[task.width + 1] = 1;
}

// The mean of each rank's first rows.
std::vector<double> choose_origin(Comm& comm, const Task& task, std::int64_t stride) {
  std::vector<double> origin(stride);
  std::vector<double> row(stride);
  const std::int64_t one = task.width + 1;
  for (std::int64_t i = 0; i < task.examples.size() && origin[one] < rows_for_origin; ++i) {
    if (task.examples.weight(i) == 0) continue;
    spread_row(task, i, row);
    for (std::int64_t j = 0; j < stride; ++j) origin[j] += row[j];
  }
  allreduce(comm, std::span(origin), Sum{});
  const double rows = std::exchange(origin[one], 0);
  for (double& sum : origin) sum /= rows;
  return origin;
}

void add_rows_to_folds(const Task& task, const Folds& folds, FoldSums& found) {
  const std::int64_t stride = std::ssize(found.origin);
  std::vector<std::vector<double>> blocks(folds.count());
  const auto flush = [&](int fold) {
    add_outer_products(blocks[fold], stride, found.by_fold[fold].products);
    blocks[fold].clear();
  };
  std::vector<double> row(stride);
  for (std::int64_t i = 0; i < task.examples.size(); ++i) {
    if (task.examples.weight(i) == 0) continue;
    const int fold = folds.fold_of(i);
    RowSums& to = found.by_fold[fold];
    spread_row(task, i, row);
    for (std::int64_t j = 0; j < stride; ++j) {
      const double value = row[j];
      const double lowest = to.lowest[j];
      const double highest = to.highest[j];
      to.lowest[j] = value < lowest ? value : lowest;
      to.highest[j] = value > highest ? value : highest;
    }
    const double root = std::sqrt(task.examples.weight(i) / found.weight_unit);
    for (std::int64_t j = 0; j < stride; ++j) {
      const double offset = row[j] - found.origin[j];
      to.sums[j] += offset;
      to.squares[j] += offset * offset;
      row[j] = root * offset;
    }
    blocks[fold].insert(blocks[fold].end(), row.begin(), row.end());
    if (std::ssize(blocks[fold]) == rows_of_a_block * stride) flush(fold);
  }
  for (int fold = 0; fold < folds.count(); ++fold) flush(fold);
}

bool are_ordinary(const RowSums& all) {
  for (std::int64_t j = 0; j < all.one; ++j) {
    const double range = all.highest[j] - all.lowest[j];
    const double largest = std::max(all.highest[j], -all.lowest[j]);
    if (!std::isfinite(all.squares[j]) || largest > 1e30 || (range > 0 && range < 1e-30)) {
      return false;
    }
  }
  return true;
}

}  // namespace

RowSums::RowSums(std::int64_t features)
    : one(features + 1),
      stride((one / product_tile + 1) * product_tile),
      products(stride * stride),
      sums(stride),
      squares(stride),
      lowest(stride, HUGE_VAL),
      highest(stride, -HUGE_VAL) {}

void RowSums::add(const RowSums& other) {
  std::ranges::transform(products, other.products, products.begin(), std::plus{});
  for (std::int64_t j = 0; j < stride; ++j) {
    sums[j] += other.sums[j];
    squares[j] += other.squares[j];
    lowest[j] = std::min(lowest[j], other.lowest[j]);
    highest[j] = std::max(highest[j], other.highest[j]);
  }
}

std::optional<FoldSums> FoldSums::of(Comm& comm, const Task& task, const Folds& folds) {
  FoldSums found{.given_rows = allreduce(comm, task.examples.size(), Sum{}),
                 .dense_columns = allreduce(comm, task.examples.dense_columns, Max{})};
  if (!do_sums_pay(comm, task, folds.count(), found.given_rows)) return std::nullopt;
  double lightest = 1;
  double heaviest = 0;
  for (std::int64_t i = 0; i < task.examples.size(); ++i) {
    lightest = std::min(lightest, task.examples.weight(i));
    heaviest = std::max(heaviest, task.examples.weight(i));
  }
  if (allreduce(comm, lightest, Min{}) < 0) return std::nullopt;
  found.weight_unit = allreduce(comm, heaviest, Max{});
  agree(comm, [&] { found.by_fold.assign(folds.count(), RowSums(task.width)); });
  found.origin = choose_origin(comm, task, found.by_fold[0].stride);
  agree(comm, [&] { add_rows_to_folds(task, folds, found); });
  for (RowSums& fold : found.by_fold) {
    for (auto* part : {&fold.products, &fold.sums, &fold.squares}) {
      allreduce(comm, std::span(*part), Sum{});
    }
    allreduce(comm, std::span(fold.lowest), Min{});
    allreduce(comm, std::span(fold.highest), Max{});
  }
  const RowSums all = found.without(-1);
  if (!are_ordinary(all) || !std::isfinite(all.weight())) return std::nullopt;
  // The longest chain of additions: in a block, over blocks, ranks and folds, and over the columns.
  const std::int64_t additions = 2 * rows_of_a_block + found.given_rows / rows_of_a_block +
                                 comm.size() + folds.count() + task.width;
  found.roundoff = 2 * std::numeric_limits<double>::epsilon() * static_cast<double>(additions);
  return found;
}

RowSums FoldSums::without(int fold) const {
  RowSums others(by_fold[0].target());
  for (int k = 0; k < std::ssize(by_fold); ++k) {
    if (k != fold) others.add(by_fold[k]);
  }
  return others;
}

}  // namespace dist::ps
