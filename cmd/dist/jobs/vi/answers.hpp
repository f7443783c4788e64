#pragma once

#include "markov/check/checker.hpp"
#include "markov/input/prism/model.hpp"
#include "runner/record/value.hpp"

// How the answers to properties are shown and stored. There may be fewer than properties.

namespace dist::jobs {

struct Answers {
  std::span<const prism::Property> properties;
  std::span<const check::Answer> answers;

  record::Value list() const;     // result.properties
  std::string table() const;      // properties.csv
  std::string text() const;       // for the terminal
  std::string shortfall() const;  // why the first unproven one is not; empty if all are proven
};

}  // namespace dist::jobs
