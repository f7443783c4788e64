#pragma once

#include <algorithm>
#include <map>
#include <utility>

#include "markov/input/prism/source.hpp"
#include "markov/logic/expr.hpp"

// A file as it was written. A Program holds the same parts, with their expressions resolved.

namespace dist::prism {

enum class ModelType { mdp, dtmc, ctmc };
inline std::string_view name_of(ModelType type) {
  return type == ModelType::mdp ? "mdp" : type == ModelType::dtmc ? "dtmc" : "ctmc";
}

struct Syntax;
using SyntaxPtr = std::shared_ptr<const Syntax>;

// An expression, a path formula or a property. A Scope turns it into an Expr.
struct Syntax {
  // clang-format off
  enum class Form {
    literal, operation, name, label, call,
    filter,  // {property, states}
    query,   // P, R, S, T, A or E: {path, threshold, reward structure}
    multi,   // {objectives}, each in a node of this form whose name is its text
    path,    // X, U, W, R, F or G, or a reward's C, I or S: {left, right, lower bound, upper bound}
  };
  // clang-format on

  Form form = Form::literal;
  Position at;
  std::vector<SyntaxPtr> operands;  // one that was left out is null
  std::string name;                 // also of a function, a filter or a reward structure
  ExprPtr value;                    // of a literal
  Op op = Op::literal;              // of an operation
  char letter = 0;                  // of a query or a path
  std::optional<bool> maximize;     // none for P, as against Pmin or Pmax
  std::optional<Op> relation;       // to the threshold; none for =?
  bool is_strict = false;           // of a path's bound, as in F<k or F>k
  int depth = 0;                    // set by parsed()

  // Of a path. They are a list in the lower bound's place, each in the form of an R or T query.
  const Syntax* reward_bounds() const {
    return operands[2] && operands[2]->form == Form::path ? operands[2].get() : nullptr;
  }
};
using Form = Syntax::Form;

// These refuse a tree that is too deep.
SyntaxPtr parsed(Syntax node);
SyntaxPtr parsed(Op op, const Position& at, std::vector<SyntaxPtr> operands);
SyntaxPtr parsed(ExprPtr literal);

// Of a constant, a formula, a label or a property.
struct Definition {
  Position at;
  std::string name;
  SyntaxPtr value;  // null for a constant that is left open
  Type type = Type::integer;
};

struct Declaration {
  Position at;
  std::string name;
  Type type = Type::integer;
  SyntaxPtr low, high;  // null for `bool` and `int`
  SyntaxPtr initial;    // may be null
};

// A Tree is a SyntaxPtr, or in a Program an ExprPtr.
template <class Tree>
struct AssignmentOf {
  Position at;
  std::string name;
  Tree value;
  int variable = 0;  // once resolved
};

template <class Tree>
struct UpdateOf {
  Tree probability;
  std::vector<AssignmentOf<Tree>> assignments;
};

template <class Tree>
struct CommandOf {
  Position at;
  std::string action;
  Tree guard;
  std::vector<UpdateOf<Tree>> updates;
};

template <class Tree>
struct RewardItemOf {
  std::optional<std::string> action;  // none for a state reward
  Tree guard, value;
};

using Renaming = std::map<std::string, std::string, std::less<>>;

struct ModuleSyntax {
  Position at;
  std::string name;
  std::vector<Declaration> variables;
  std::vector<CommandOf<SyntaxPtr>> commands;
  std::string base;  // the module that this one renames, if any
  Renaming renaming;
};

struct RewardsSyntax {
  Position at;
  std::string name;
  std::vector<RewardItemOf<SyntaxPtr>> items;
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
  ModelType type = ModelType::mdp;
  std::vector<Declaration> globals;
  std::vector<ModuleSyntax> modules;
  std::vector<RewardsSyntax> rewards;
  SyntaxPtr initial;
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
SyntaxPtr parse_expression(const Source& source);

}  // namespace dist::prism
