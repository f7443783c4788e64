#pragma once

#include <cmath>
#include <string_view>
#include <vector>

#include "comm/comm.hpp"
#include "learn/examples.hpp"

namespace dist::formats {

// Watches sparse rows for a column that varies only in the digits that single precision drops, as
// time stamps may. Training would see a constant, and prove the optimum of another problem. Only a
// column of the first row can be one, and nearly all of those are ruled out by the second.
class NarrowColumns {
 public:
  void add(learn::Feature feature, double value) {
    if (std::abs(value) >= least_value && (rows_ == 0 || !columns_.empty())) {
      row_.push_back({feature, value, value, 1, static_cast<float>(value) != value});
    }
  }
  void end_row();

  // Collective. Throws an InputError if the rows of all ranks have such a column.
  void refuse_any(Comm& comm, bool is_standardized, std::string_view where,
                  std::string_view remedy) const;

 private:
  static constexpr double least_value = 10;  // the parser's fast path shows no smaller one

  struct Column {
    learn::Feature feature;
    double low, high;
    std::int64_t rows;
    std::int64_t rounded;  // how many of its values

    void include(const Column& other);
    bool is_narrow() const;
  };

  std::int64_t rows_ = 0;
  std::vector<Column> columns_;  // that every row so far has, and that are still narrow
  std::vector<Column> row_;
};

}  // namespace dist::formats
