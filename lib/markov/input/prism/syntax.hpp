#pragma once

#include <map>

#include "base/error.hpp"
#include "markov/input/prism/expr.hpp"

// A file as it was written. A Program holds the same parts, with their expressions resolved.

namespace dist::prism {

// Of a constant, a formula, a label or a property.
struct Definition {
  Position at;
  std::string name;
  ExprPtr value;  // null for a constant that is left open
  Type type = Type::integer;
};

struct Declaration {
  Position at;
  std::string name;
  Type type = Type::integer;
  ExprPtr low, high;  // null for `bool` and `int`
  ExprPtr initial;    // may be null
};

struct Assignment {
  Position at;
  std::string name;
  ExprPtr value;
  int variable = 0;  // once resolved
};

struct Update {
  ExprPtr probability;
  std::vector<Assignment> assignments;
};

struct Command {
  Position at;
  std::string action;
  ExprPtr guard;
  std::vector<Update> updates;
};

using Renaming = std::map<std::string, std::string, std::less<>>;

struct Module {
  Position at;
  std::string name;
  std::vector<Declaration> variables;
  std::vector<Command> commands;
  std::string base;  // the module that this one renames, if any
  Renaming renaming;
};

struct RewardItem {
  std::optional<std::string> action;  // none for a state reward
  ExprPtr guard, value;
};

struct Rewards {
  Position at;
  std::string name;
  std::vector<RewardItem> items;
};

// What stands between `system` and `endsystem`.
struct Process {
  enum class Kind { module, reference, parallel, interleaved, restricted, renamed };

  Kind kind = Kind::module;
  Position at;
  std::string name;  // of a module, or of another system
  std::vector<Process> operands;
  Renaming actions;  // those that synchronise; or the new names, which are empty to hide
};

struct Definitions {
  std::vector<Definition> constants, formulas, labels;
};

struct ModelSyntax : Definitions {
  Position at;
  bool is_chain = false;  // a dtmc
  std::vector<Declaration> globals;
  std::vector<Module> modules;
  std::vector<Rewards> rewards;
  ExprPtr initial;
  std::vector<std::pair<std::string, Process>> systems;  // the first is the model
};

struct PropertySyntax : Definition {
  std::string text;
  std::optional<Error> fault;  // instead of a value; it counts only if the property is asked
};

struct PropertiesSyntax : Definitions {
  std::vector<PropertySyntax> properties;
};

ModelSyntax parse_model(const Source& source);
PropertiesSyntax parse_properties(const Source& source);
ExprPtr parse_expression(const Source& source);

}  // namespace dist::prism
