#pragma once

#include <functional>
#include <span>

#include "markov/input/prism/detect.hpp"
#include "markov/input/prism/program.hpp"
#include "markov/input/prism/ranges.hpp"

namespace dist::prism {

struct Property {
  std::string name;  // its own, or else its number in the file, or else its text
  std::string text;
  ExprPtr expr;
  // Of the constants with a range, those that it uses. Each combination is a Property of its own.
  std::vector<std::pair<std::string, double>> constants;
  std::optional<Error> fault;  // why it cannot be asked; `expr` then needs nothing of the model

  void skip(const Error& why);
  std::string constants_text() const;  // "T=10, k=2"
};

// How many, from the first on, are one property at different values of its constants.
std::size_t points_of_first(std::span<const Property> properties);
// Throws the first fault, if every property has one.
void require_one_to_ask(std::span<const Property> properties);

// What properties may name in a model that is not in the language, besides any label.
struct Signature {
  ModelType type = ModelType::mdp;
  std::vector<ExprPtr> variables;
  std::vector<std::string> reward_names;
  std::string unfiltered;  // the label of the states that no filter sees, if there are any
  bool has_rates = false;  // as an mdp may, too
};

// A model with its properties file, read and checked.
class Model {
 public:
  // A range is refused for a constant that the modules or rewards use.
  using Constants = std::map<std::string, std::string>;

  Model(const Source& model, const std::optional<Source>& properties, const Constants& constants);
  // Its program is empty.
  Model(const Signature& model, const std::optional<Source>& properties,
        const Constants& constants);

  const Program& program() const { return program_; }
  // Lets properties of an mdp do without min and max.
  void assume_policy() { scope_.assume_policy(); }
  // Each of `asked` is a name, a number from 1, or a property's text. With none, the whole file.
  // A fault stays with its property, unless all have one.
  std::vector<Property> properties(std::span<const std::string> asked);
  // A label's name, or a condition on a state's variables. `where` names the flag that gave it.
  ExprPtr condition(const std::string& text, const std::string& where);
  int reward_structure(const std::string& name_or_number) const;

 private:
  void define(const std::optional<Source>& properties, const Constants& constants);
  PropertySyntax find(const std::string& asked) const;
  // `combinations` is the number of those of the constants that `property` has so far.
  void resolve(const Syntax& syntax, Property property, std::int64_t combinations,
               std::vector<Property>& found);

  Scope scope_;
  Program program_;
  Position start_;
  std::string file_name_;
  std::vector<PropertySyntax> file_;
  std::map<std::string, std::vector<RangeValue>> ranges_;
};

// The reward structures that must be known for every step.
std::vector<int> rewards_needed(std::span<const Property> properties);

// The first P, R or S operator that passes the test, or null.
const Query* find_query(std::span<const Property> properties,
                        const std::function<bool(const Query&)>& test);

// The labels that are left to the model, each with its first use.
std::map<std::string, Position> labels_needed(std::span<const Property> properties);

// The states beyond which no answer at an initial state can change; null if there are none.
ExprPtr settled_states(std::span<const Property> properties);

}  // namespace dist::prism
