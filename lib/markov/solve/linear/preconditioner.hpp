#pragma once

#include <span>

namespace dist::linear {

// An approximate inverse of a System's matrix A. Vectors hold this rank's rows.
class Preconditioner {
 public:
  virtual ~Preconditioner() = default;

  // Collective. Finds a z with A z near b, and gives A z as its `image`.
  virtual void apply(std::span<const double> b, std::span<double> z, std::span<double> image) = 0;
  // Whether z is the solution, but for rounding.
  virtual bool is_exact() const = 0;
};

}  // namespace dist::linear
