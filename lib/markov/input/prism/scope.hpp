#pragma once

#include <functional>

#include "markov/input/prism/syntax.hpp"

namespace dist::prism {

// Thrown for a constant that is left open and was given no value.
struct OpenConstant : InputError {
  OpenConstant(const std::string& constant, const Position& at, std::string_view remedy)
      : InputError(at.text(), "the constant " + constant + " has no value", remedy),
        name(constant) {}

  std::string name;
};

// How a label or a property is known among the other names.
inline std::string in_quotes(const std::string& name) { return '"' + name + '"'; }

// What names mean. Turns parsed expressions into typed ones, in which constants are folded, and
// formulas and labels expanded. A name is resolved when it is first used, so order does not matter.
class Scope {
 public:
  enum class Kind { constant, formula, variable, label, property };

  void define(Kind kind, const Definition& definition);
  void define(const Definitions& definitions);
  // Gives a value, as the user typed it, to a constant that is left open.
  void set_constant(const std::string& name, const std::string& text);
  // The same for the time of use(). Then the constant is open again.
  void with_constant(const std::string& name, const std::string& text,
                     const std::function<void()>& use);
  // Gives a variable that was defined its meaning.
  void place_variable(const std::string& name, ExprPtr variable);
  void define_property(const PropertySyntax& property);
  void describe_model(ModelType type, std::vector<std::string> reward_names);
  // Leaves a label that nothing here defines to the model, as "init" and "deadlock" always are.
  void allow_any_label() { allows_any_label_ = true; }
  // For a model with both rates and choices.
  void refuse_bounds() { allows_bounds_ = false; }
  void assume_policy() { has_policy_ = true; }
  void hide_from_filters(std::string label) { unfiltered_ = std::move(label); }

  bool knows(std::string_view name) const { return entries_.contains(name); }
  ExprPtr resolve(const Syntax& expr);
  // `role` is "a guard". An integer passes for a real number.
  ExprPtr resolve(const Syntax& expr, Type type, std::string_view role);
  // The same for what must not depend on the state. The result is a literal.
  ExprPtr constant(const Syntax& expr, Type type, std::string_view role);

  // Applies to all that is resolved from now on.
  void rename(const Renaming& renaming);
  const std::string& renamed(const std::string& name) const;

  // The number, from 0, of the reward structure that has this name or number.
  int reward_structure(const std::string& name_or_number, const Position& at) const;

 private:
  struct Entry {
    Kind kind;
    Definition definition;
    std::optional<Error> fault;
    ExprPtr meaning;
    bool is_being_resolved = false;
  };

  ExprPtr resolve_name(const Syntax& expr);
  ExprPtr resolve_label(const Syntax& expr);
  ExprPtr meaning_of(Entry& entry, const Position& use);
  ExprPtr resolve_definition(const Entry& entry);

  // In resolve_query.cpp.
  ExprPtr resolve_query(const Syntax& expr);
  void resolve_path(const Syntax& path, Query& query, std::vector<ExprPtr>& operands);
  void resolve_reward_path(const Syntax& path, Query& query, std::vector<ExprPtr>& operands);
  void resolve_bounds(const Syntax& path, Query& query);
  void resolve_reward_bounds(const Syntax& list, Query& query);
  int rewards_of(const Syntax& query);
  ExprPtr resolve_filter(const Syntax& expr);
  // In resolve_multi.cpp.
  ExprPtr resolve_multi(const Syntax& expr);
  ExprPtr resolve_objective(const Syntax& expr, const std::string& text);
  // In resolve_ltl.cpp. The formula's atoms join the query's operands.
  void resolve_sequence(const Syntax& path, Query& query, std::vector<ExprPtr>& operands);
  int add_ltl(const Syntax& path, bool is_negated, logic::Ltl& formula,
              std::vector<ExprPtr>& operands);
  logic::Ltl::Node ltl_atom(const Syntax& condition, bool is_negated,
                            std::vector<ExprPtr>& operands);

  std::map<std::string, Entry, std::less<>> entries_;  // labels and properties are in quotes
  std::vector<Entry*> resolved_;  // the definitions that have a meaning, in the order they got it
  Renaming renaming_;
  std::map<std::string, ExprPtr, std::less<>> renamed_formulas_;
  ModelType type_ = ModelType::mdp;
  bool allows_any_label_ = false, allows_bounds_ = true, has_policy_ = false;
  std::string unfiltered_;
  std::vector<std::string> reward_names_;
  int depth_ = 0;
  std::int64_t resolved_terms_ = 0;
};

// Whether it has X, F, G, U, W or R outside any operator or filter.
bool is_temporal(const Syntax& expr);

// Checks the types of an operator's resolved operands, and folds what is constant.
ExprPtr typed(Op op, const Position& at, std::vector<ExprPtr> operands);
// The same for a function.
ExprPtr typed_call(std::string_view function, const Position& at, std::vector<ExprPtr> operands);
void require_type(const Expr& expr, Type type, std::string_view role, const Position& at);

}  // namespace dist::prism
