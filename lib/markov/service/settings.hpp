#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/config/schema.hpp"
#include "formats/text/options.hpp"
#include "markov/input/generators.hpp"
#include "markov/input/solution.hpp"
#include "markov/solve/types.hpp"

namespace dist::problem {

// The solver's own, in their order, and one more.
enum class Criterion { discounted, total, average, finite, reach };

// The keys of vi-solve, which the library takes too.
struct Settings {
  void declare(config::Schema& schema);
  void check(const config::Schema& schema) const;
  // The same for a model that is already there.
  void check_problem(const config::Schema& schema) const;

  // `natural` is what the model's payoffs call for: costs are minimised, and rewards maximised.
  vi::Problem problem(mdp::Objective natural) const;

  bool asks_properties() const { return !properties.empty() || !property.empty(); }
  bool writes_solution() const { return solution.value_or(!asks_properties()); }

  std::string path;
  std::optional<mdp::Family> generator;
  std::optional<std::int64_t> states;
  std::optional<mdp::Objective> objective;
  Criterion criterion = Criterion::discounted;
  std::optional<double> discount;
  std::optional<double> discount_rate;
  std::optional<std::int64_t> horizon;
  std::optional<double> temperature;
  std::string initial;
  std::vector<std::string> terminal;
  std::vector<std::string> goal;
  bool normalize = false;
  formats::TableOptions layout;
  config::Entries columns;

  config::Entries constants;
  std::string properties;
  std::vector<std::string> property;
  std::string rewards;

  vi::Options solver;
  std::string init;
  std::string policy;

  formats::SolutionFormat format = formats::SolutionFormat::csv;
  std::optional<bool> solution;
  bool q_values = false;
  bool distribution = false;
};

// The words of an experiment file.
std::string name_of(mdp::Family family);
std::string name_of(mdp::Objective objective);
std::string name_of(Criterion criterion);
std::string name_of(vi::Criterion criterion);
std::string name_of(vi::Method method);
std::string name_of(vi::ExchangeKind exchange);

}  // namespace dist::problem
