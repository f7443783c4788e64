#pragma once

#include "markov/model/implicit/kronecker.hpp"

namespace dist::markov {

// The product of a Kronecker product and a vector, one factor at a time (the shuffle algorithm of
// Davio, 1981). T is float or double.
template <class T>
class Expectation {
 public:
  explicit Expectation(const Kronecker& shock) : shock_(shock) {}

  // Takes a value for each state, and gives one for each row, until the next call.
  std::span<const T> of(std::span<const T> values);

 private:
  const Kronecker& shock_;
  Scratch<T> mixed_, rotated_;
};

}  // namespace dist::markov
