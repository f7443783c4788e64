#pragma once

#include "markov/check/formulas.hpp"
#include "markov/graph/path.hpp"

// What a property shows of the model, besides its value.

namespace dist::markov {

// The states of this rank that a filter(print, ...) lists.
struct Printed {
  const logic::Expr* filter;
  std::vector<Index> states;
  std::vector<double> values;  // NaN where it is not within the tolerance
};

// Whether the answer may come with a path or with printed states.
bool may_give_evidence(const logic::Expr& property);

// Collective. A shortest path from an initial state, if one shows the property to be true or false,
// as it `holds`. `root` is the property's node.
std::optional<Path> find_trace(const logic::LabelledModel& model, const Formulas& formulas,
                               const Formulas::Node& root, bool holds);

// Collective. What each print filter under `root` lists, outermost first. `figure_of` turns the
// bounds on a value of the filter into what is printed.
std::vector<Printed> find_printed(
    const logic::LabelledModel& model, const Formulas& formulas, const Formulas::Node& root,
    const std::function<double(const logic::Expr& filter, Bounds)>& figure_of);

}  // namespace dist::markov
