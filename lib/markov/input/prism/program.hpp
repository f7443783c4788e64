#pragma once

#include "base/control.hpp"
#include "markov/input/prism/scope.hpp"

namespace dist::prism {

using Assignment = AssignmentOf<ExprPtr>;
using Update = UpdateOf<ExprPtr>;
using Command = CommandOf<ExprPtr>;
using RewardItem = RewardItemOf<ExprPtr>;

struct Module {
  Position at;
  std::string name;
  std::vector<Command> commands;
};

struct Variable {
  std::string name;
  Type type = Type::integer;
  std::int64_t low = 0, high = 1;
  std::int64_t initial = 0;
  int module = -1;  // -1 for a global
  Field field;

  std::int64_t value_in(const Word* state) const {
    return low + static_cast<std::int64_t>(field.of(state));
  }
  std::string text_in(const Word* state) const;  // "3" or "true"
};

// Commands that fire together: one with the given action from each of these modules.
struct Synchronisation {
  struct Part {
    int module;
    std::string action;
  };

  std::string action;  // after hiding and renaming
  std::vector<Part> parts;
};

// A model whose names are resolved, whose types are checked, and whose modules are written out.
struct Program {
  ModelType type = ModelType::mdp;
  // Earlier variables take higher bits, so states sort as their tuples of values do.
  std::vector<Variable> variables;
  int words = 1;
  std::vector<Module> modules;
  std::vector<Synchronisation> synchronisations;
  std::vector<std::vector<RewardItem>> rewards;  // the items of each structure
  ExprPtr initial;  // null if the variables give the only initial state

  bool has_rates() const { return type == ModelType::ctmc; }
  // "(x=3, done=false)". With `shown`, only the variables that have bits in it.
  std::string describe(const Word* state, const Word* shown = nullptr) const;
};

// The scope must hold the model's definitions, and gains its variables.
Program compile(const ModelSyntax& syntax, Scope& scope);

// What the `system` block, or else the parallel composition of all modules, lets fire together.
std::vector<Synchronisation> compose(const ModelSyntax& syntax, const std::vector<Module>& modules);

// Calls add(state) for each initial state, and polls now and then while it searches for them.
void enumerate_initial_states(const Program& program, const std::function<void(const Word*)>& add,
                              const Poll& poll);

// The operands of a conjunction, and theirs in turn.
std::vector<const Expr*> conjuncts_of(const Expr& expr);

}  // namespace dist::prism
