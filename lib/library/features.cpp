#include "library/features.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "learn/data/offsets.hpp"
#include "library/calls.hpp"

namespace dist {
namespace {

// Calls visit(column, value) for the entries of a row, which it checks.
void for_each_entry(const Features& rows, std::int64_t row, const auto& visit) {
  const bool is_dense = rows.starts.empty();
  const std::int64_t first = is_dense ? row * rows.width : rows.starts[row];
  for (std::int64_t k = first; k < (is_dense ? first + rows.width : rows.starts[row + 1]); ++k) {
    const std::int64_t column = is_dense ? k - first : rows.columns[k];
    const double value = rows.values[k];
    if (column < 0 || column >= rows.width ||
        !(std::abs(value) <= std::numeric_limits<float>::max())) {
      throw InputError(fmt::format("row {}", row),
                       fmt::format("column {} of {} holds {}", column, rows.width, value),
                       "give finite numbers below 3e38, in columns that count from 0");
    }
    visit(column, value);
  }
}

}  // namespace

std::int64_t library::count_rows(const Features& rows) {
  if (rows.frame != nullptr) return rows.frame->rows;
  const bool is_dense = rows.starts.empty();
  if (rows.values.empty() && rows.starts.size() <= 1) return 0;
  const bool fits = is_dense ? rows.width > 0 && std::ssize(rows.values) % rows.width == 0
                             : std::ranges::is_sorted(rows.starts) && rows.starts.front() >= 0 &&
                                   rows.starts.back() <=
                                       std::min(std::ssize(rows.values), std::ssize(rows.columns));
  if (!fits || rows.width < 1 || rows.width > std::numeric_limits<std::int32_t>::max()) {
    throw InputError("features", "their width, starts, columns and values do not fit each other",
                     "");
  }
  return is_dense ? std::ssize(rows.values) / rows.width : std::ssize(rows.starts) - 1;
}

void library::require_offsets_for(std::int64_t rows, std::span<const double> offset) {
  if (offset.empty() || std::ssize(offset) == rows) return;
  throw InputError("offset", fmt::format("there are {} rows, and {} offsets", rows, offset.size()),
                   "give one for each row");
}

learn::Examples library::examples_of(const Features& rows, std::span<const double> row_weights,
                                     Range share, bool keeps_dense) {
  learn::Examples examples{.dense_columns = keeps_dense ? static_cast<int>(rows.width) : 0};
  learn::KeyAllocator keys;
  std::vector<std::pair<std::int64_t, double>> row;
  for (std::int64_t i = share.begin; i < share.end; ++i) {
    if (!row_weights.empty() && examples.row_weights.emplace_back(row_weights[i]) == 0) {
      examples.add_blank_row();
      continue;
    }
    row.clear();
    for_each_entry(rows, i, [&](std::int64_t column, double value) {
      if (keeps_dense) return examples.add_dense_value(column, value);
      if (value != 0) row.emplace_back(column, value);
    });
    if (!std::ranges::is_sorted(row)) std::ranges::sort(row);
    for (std::size_t k = 0; k < row.size(); ++k) {
      if (k + 1 < row.size() && row[k + 1].first == row[k].first) {
        row[k + 1].second += row[k].second;
      } else {
        examples.add(keys.key_of(row[k].first, examples), row[k].second);
      }
    }
    examples.end_row(0);
  }
  return examples;
}

void library::take_weights(const Fit& fit, learn::Model& model, const std::string& key) {
  if (std::ssize(fit.intercept) != model.outputs() ||
      std::ssize(fit.weights) != model.outputs() * model.width) {
    throw InputError(key, "that model has another shape", "");
  }
  model.intercept = fit.intercept;
  std::vector<double> weights(model.outputs());
  for (std::int64_t column = 0; column < model.width; ++column) {
    for (int k = 0; k < model.outputs(); ++k) weights[k] = fit.weights[k * model.width + column];
    model.add(column, weights);
  }
}

std::vector<double> Fit::predict(const Features& rows, std::span<const double> offset) const {
  if (rows.frame != nullptr) return predict(encode(*rows.frame).view(), offset);
  return library::Call().run([&] {
    std::vector<double> predictions(library::count_rows(rows));
    if (std::ssize(weights) != rows.width * std::ssize(intercept) || intercept.empty()) {
      throw InputError("features", "their width is not the model's", "");
    }
    library::require_offsets_for(std::ssize(predictions), offset);
    if (!offset.empty() && !has_log_link) {
      throw InputError("offset", learn::offsets_need_log_link, "leave it out");
    }
    std::vector<double> scores;
    for (std::int64_t row = 0; row < std::ssize(predictions); ++row) {
      scores = intercept;
      for_each_entry(rows, row, [&](std::int64_t column, double value) {
        for (std::size_t k = 0; k < scores.size(); ++k)
          scores[k] += weights[k * rows.width + column] * value;
      });
      if (!offset.empty()) {
        learn::check_offset(offset[row], row);
        scores[0] += offset[row];
      }
      if (has_log_link) scores[0] = std::exp(scores[0]);
      const auto best =
          scores.size() == 1 ? scores[0] > 0 : std::ranges::max_element(scores) - scores.begin();
      predictions[row] = classes.empty() ? scores[0] : classes.at(best);
    }
    return predictions;
  });
}

}  // namespace dist
