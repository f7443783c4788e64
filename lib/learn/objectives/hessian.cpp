#include "learn/objectives/hessian.hpp"

#include <numeric>

#include "base/random.hpp"
#include "learn/objectives/kernels.hpp"

namespace dist::learn {
namespace {

// A few seconds on one rank, during which no signal is answered.
constexpr double most_multiplications = 5e9;
// A pass takes as long for an entry and output as this many multiplications of the Hessian do.
constexpr double multiplications_per_entry = 6;

// The least that is added to the unit diagonal, which exactly collinear columns need. It is just
// above the rounding error of the sums.
constexpr double least_damping = 1e-13;
// A column has at least the curvature of noise with this share of its mean square. Otherwise a
// constant column would have none.
constexpr double column_noise = 1e-15;
// A value with this share of its column's sum of squares, as a rare level or an outlier has, is too
// telling for a sample to miss.
constexpr double telling_share = 0.004;

struct BlockCell {
  std::size_t column;
  double value;
};

// Adds `block` times the product of each pair of the row's cells, to one side of the diagonal.
template <class Outputs>
void add_products(std::span<const BlockCell> row, const double* block, Outputs outputs,
                  std::size_t size, double* __restrict matrix) {
  for (std::size_t a = 0; a < row.size(); ++a) {
    for (std::size_t k = 0; k < outputs; ++k) {
      double* const line = matrix + (row[a].column * outputs + k) * size;
      for (std::size_t l = 0; l < outputs; ++l) {
        const double left = row[a].value * block[k * outputs + l];
#pragma GCC unroll 4
        for (std::size_t b = 0; b <= a; ++b)
          line[row[b].column * outputs + l] += left * row[b].value;
      }
    }
  }
}

// Collective. For each row, how many it stands for in a sample of one in `thinning`.
std::vector<std::uint8_t> sample_rows(const Setting& setting, int thinning) {
  const auto& [problem, examples, ranks] = setting;
  std::vector<std::uint8_t> counts(examples.size(), 1);
  if (thinning == 1) return counts;
  std::vector<double> by_slot(problem.slots());
  for (std::int64_t slot = 0; slot < problem.slots(); ++slot) {
    const double squares = problem.moments[slot].mean_square * static_cast<double>(problem.rows);
    by_slot[slot] = std::sqrt(telling_share * squares);
  }
  std::vector<double> limits(problem.keys);
  ranks.fetch(by_slot.data(), 1, limits.data(), 1);
  const auto is_telling = [&](Entry entry) { return std::abs(entry.value) > limits[entry.key]; };
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    if (std::ranges::any_of(examples.row(i), is_telling)) continue;
    counts[i] = ((scramble(i) >> 32) * thinning >> 32) == 0 ? thinning : 0;
  }
  return counts;
}

}  // namespace

std::optional<double> Hessian::cost_in_passes(const Problem& problem) {
  const double size = static_cast<double>(problem.all_slots) * problem.outputs;
  const double per_row =
      (1 + static_cast<double>(problem.entries) / static_cast<double>(problem.rows)) *
      problem.outputs;
  const auto rows = static_cast<double>(problem.most_rows_of_a_rank);
  const double multiplications = rows * per_row * per_row / 2 + size * size * size / 6;
  if (size > most_weights || multiplications > most_multiplications) return std::nullopt;
  return multiplications / (rows * per_row * multiplications_per_entry);
}

Hessian::Hessian(const Setting& setting, std::span<const double> slopes,
                 std::span<const double> is_pinned, int thinning)
    : setting_(setting), size_(setting.problem.block.size * setting.problem.outputs) {
  const Problem& problem = setting.problem;
  const std::size_t outputs = problem.outputs;
  static_assert(sizeof(Moments) == 2 * sizeof(double));
  const std::vector<double> flat = gather(
      {reinterpret_cast<const double*>(problem.moments.data()), 2 * problem.moments.size()}, 2);
  std::vector<double> shifts(problem.block.size);
  means_.resize(problem.block.size);
  for (std::int64_t j = 1; j < problem.block.size; ++j) {
    const Moments column{flat[2 * j], flat[2 * j + 1]};
    (column.is_offset() ? shifts : means_)[j] = column.mean;
  }
  add_rows(slopes, shifts, thinning);

  const std::vector<double> pinned = gather(is_pinned, outputs);
  for (std::size_t a = 0; a < size_; ++a) {
    double& diagonal = lower_[a * size_ + a];
    if (a >= outputs) {
      const double of_intercept = lower_[a % outputs * (size_ + 1)];
      diagonal += problem.penalty.l2 + column_noise * flat[a / outputs * 2 + 1] * of_intercept;
    }
    scales_.push_back(diagonal > 0 ? 1 / std::sqrt(diagonal) : 0);
    for (std::size_t b = 0; b < a; ++b) {
      double& item = lower_[a * size_ + b];
      item = pinned[a] + pinned[b] != 0 ? 0 : item * scales_[a] * scales_[b];
    }
  }
  const std::vector<double> matrix = lower_;
  double damping = least_damping;
  while (!factor(matrix, damping) && damping < 1) damping *= 10;
}

std::vector<double> Hessian::gather(std::span<const double> by_slot, std::size_t width) const {
  const Problem::Block& block = setting_.problem.block;
  std::vector<double> all(block.size * width);
  for (std::size_t j = 0; j < block.slots.size() && !by_slot.empty(); ++j) {
    std::copy_n(&by_slot[block.slots[j] * width], width, &all[(block.first + j) * width]);
  }
  setting_.ranks.sum(all);
  return all;
}

// Fills the lower triangle.
void Hessian::add_rows(std::span<const double> slopes, std::span<const double> shifts,
                       int thinning) {
  const auto& [problem, examples, ranks] = setting_;
  const std::size_t outputs = problem.outputs;
  std::vector<double> numbers(
      problem.slots());  // 0 outside the block, as no entry is the intercept
  for (std::size_t j = 0; j < problem.block.slots.size(); ++j) {
    numbers[problem.block.slots[j]] = static_cast<double>(problem.block.first + j);
  }
  std::vector<double> number_of_key(problem.keys);
  ranks.fetch(numbers.data(), 1, number_of_key.data(), 1);

  std::vector<BlockCell> always{{0, 1}};  // the intercept, and the shifted columns
  std::vector<std::size_t> place_in_always(shifts.size());
  for (std::size_t j = 1; j < shifts.size(); ++j) {
    if (shifts[j] == 0) continue;
    place_in_always[j] = always.size();
    always.push_back({j, -shifts[j]});
  }

  lower_.assign(size_ * size_, 0.0);
  std::vector<BlockCell> row;
  std::vector<double> block(outputs * outputs);  // the loss's Hessian in the scores
  const std::vector<std::uint8_t> counts = sample_rows(setting_, thinning);
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    if (counts[i] == 0) continue;
    row.resize(always.size() + examples.row(i).size());
    BlockCell* end = std::ranges::copy(always, row.data()).out;
    for (auto k = examples.starts[i]; k < examples.starts[i + 1]; ++k) {
      const auto column = static_cast<std::size_t>(number_of_key[examples.entries[k].key]);
      if (column == 0) continue;
      const double value = examples.value(k);
      if (shifts[column] == 0) {
        *end++ = {column, value};
      } else {
        row[place_in_always[column]].value += value;
      }
    }
    row.resize(end - row.data());

    const auto own = slopes.subspan(i * outputs, outputs);
    const double target = examples.targets[i];
    // Only softmax couples its outputs.
    const auto probability = [&](std::size_t k) {
      return problem.loss->labels() == Labels::classes ? own[k] + (target == 1.0 * k) : 0;
    };
    const double weight = counts[i] * examples.weight(i) / static_cast<double>(problem.rows);
    for (std::size_t k = 0; k < outputs; ++k) {
      for (std::size_t l = 0; l < outputs; ++l) {
        block[k * outputs + l] = weight * (k == l ? curvature_at(*problem.loss, own, target, k)
                                                  : -probability(k) * probability(l));
      }
    }
    with_outputs(outputs,
                 [&](auto width) { add_products(row, block.data(), width, size_, lower_.data()); });
  }
  // A row's columns come in any order, so a pair of them may have gone above the diagonal.
  for (std::size_t a = 0; a < size_; ++a) {
    for (std::size_t b = 0; b < a - a % outputs; ++b) {
      lower_[a * size_ + b] += std::exchange(lower_[b * size_ + a], 0);
    }
  }
  ranks.sum(lower_);
}

// False if rounding has left the damped matrix indefinite.
bool Hessian::factor(std::vector<double> matrix, double damping) {
  lower_ = std::move(matrix);
  for (std::size_t a = 0; a < size_; ++a) {
    double* const line = &lower_[a * size_];
    for (std::size_t b = 0; b < a; ++b) {
      const double* const above = &lower_[b * size_];
      line[b] = (line[b] - std::transform_reduce(line, line + b, above, 0.0)) / above[b];
    }
    const double pivot = 1 + damping - std::transform_reduce(line, line + a, line, 0.0);
    if (!(pivot > damping / 2)) return false;
    line[a] = std::sqrt(pivot);
  }
  return true;
}

void Hessian::solve(std::span<double> vector) const {
  const std::size_t outputs = setting_.problem.outputs;
  std::vector<double> x = gather(vector, outputs);
  // The matrix is that of columns which keep `means_`, so change the basis on the way in and out.
  for (std::size_t a = outputs; a < size_; ++a) x[a] += means_[a / outputs] * x[a % outputs];
  for (std::size_t a = 0; a < size_; ++a) {
    const double* const line = &lower_[a * size_];
    x[a] = (x[a] * scales_[a] - std::transform_reduce(line, line + a, x.begin(), 0.0)) / line[a];
  }
  for (std::size_t a = size_; a-- > 0;) {
    const double* const line = &lower_[a * size_];
    const double solved = x[a] / line[a];
    for (std::size_t b = 0; b < a; ++b) x[b] -= line[b] * solved;
    x[a] = solved * scales_[a];
  }
  for (std::size_t a = outputs; a < size_; ++a) x[a % outputs] += means_[a / outputs] * x[a];
  const Problem::Block& block = setting_.problem.block;
  for (std::size_t j = 0; j < block.slots.size(); ++j) {
    std::copy_n(&x[(block.first + j) * outputs], outputs, &vector[block.slots[j] * outputs]);
  }
}

}  // namespace dist::learn
