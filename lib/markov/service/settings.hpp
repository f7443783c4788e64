#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/config/fields.hpp"
#include "formats/text/options.hpp"
#include "markov/input/solution.hpp"
#include "markov/model/generators.hpp"
#include "markov/solve/types.hpp"

namespace dist {
struct SolveOptions;
}

namespace dist::problem {

// The solver's own, in their order, and one more.
enum class Criterion { discounted, total, average, finite, reach };

struct Settings;
using SolveFields = config::Fields<Settings, SolveOptions>;

// The keys of vi-solve.
struct Settings : markov::Options {
  SolveFields declare(config::Schema& keys);
  // Throws a KeyError for keys that do not go together.
  void check() const;
  // The same for a model that is already there.
  void check_problem() const;

  // `natural` is what the model's payoffs call for: costs are minimised, and rewards maximised.
  markov::Problem problem(markov::Sense natural) const;

  bool is_prism() const;
  bool asks_properties() const { return !properties.empty() || !property.empty(); }
  bool writes_solution() const { return solution.value_or(reached || !asks_properties()); }
  bool has_policy() const { return !policy.empty() || policy_lines; }
  // Neither may be merged or left out.
  bool needs_states_and_actions() const { return writes_solution() || has_policy(); }

  std::string path;
  std::optional<std::string>
      model_text;  // from the library, in the PRISM language; `path` names it
  std::optional<markov::Family> generator;
  std::optional<std::int64_t> states;
  std::optional<markov::Sense> objective;
  Criterion criterion = Criterion::discounted;
  std::optional<double> discount;
  std::optional<double> discount_rate;
  std::optional<std::int64_t> horizon;
  std::optional<double> temperature;
  std::string terminal_values;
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
  bool reduce = true;

  std::string init;
  std::string policy;
  // From the library, in place of that file: the lines of a block, once its states are known.
  std::function<markov::PolicyTable(Comm&, const formats::StateBlock&,
                                    const formats::Names& actions)>
      policy_lines;

  formats::SolutionFormat format = formats::SolutionFormat::csv;
  std::optional<bool> solution;
  bool allows_several_solutions = false;  // as the library does, which writes no file
  bool reached = false;
  bool q_values = false;
  bool distribution = false;
};

// The words of an experiment file.
std::string name_of(markov::Family family);
std::string name_of(markov::Sense objective);
std::string name_of(Criterion criterion);
std::string name_of(markov::Criterion criterion);
std::string name_of(markov::Method method);
std::string name_of(ExchangeKind exchange);

}  // namespace dist::problem
