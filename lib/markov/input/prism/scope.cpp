#include "markov/input/prism/scope.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "markov/input/prism/parser.hpp"
#include "markov/logic/precise.hpp"

namespace dist::prism {
namespace {

bool reads_state(const Expr& expr) {
  return expr.op == Op::variable || expr.needs_checker ||
         std::ranges::any_of(expr.operands, [](const ExprPtr& e) { return reads_state(*e); });
}

[[noreturn]] void refuse_variable(const Position& at, std::string_view subject) {
  fail(at, fmt::format("{} must be constant, and this depends on the state", subject),
       "use only numbers and constants here");
}

}  // namespace

void Scope::define(Kind kind, const Definition& definition) {
  const std::string& name = definition.name;
  const bool is_quoted = kind == Kind::label || kind == Kind::property;
  if (kind == Kind::label && (name == "init" || name == "deadlock")) {
    fail(definition.at, fmt::format("the label \"{}\" is built in", name), "choose another name");
  }
  const auto [place, is_new] =
      entries_.emplace(is_quoted ? in_quotes(name) : name, Entry{kind, definition});
  if (is_new) return;
  fail(
      definition.at,
      fmt::format("{} is already defined, at {}", place->first, place->second.definition.at.text()),
      kind == Kind::variable
          ? "give it a name of its own; a renamed module must rename every variable"
          : "rename or remove one of the two");
}

void Scope::define(const Definitions& definitions) {
  for (const Definition& one : definitions.constants) define(Kind::constant, one);
  for (const Definition& one : definitions.formulas) define(Kind::formula, one);
  for (const Definition& one : definitions.labels) define(Kind::label, one);
}

void Scope::define_property(const PropertySyntax& property) {
  const auto other = entries_.find(in_quotes(property.name));
  if (property.name.empty() || (other != entries_.end() && other->second.kind == Kind::label))
    return;
  define(Kind::property, property);
  entries_.at(in_quotes(property.name)).fault = property.fault;
}

void Scope::set_constant(const std::string& name, const std::string& text) {
  const std::string where = fmt::format("--constants {}={}", name, text);
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.kind != Kind::constant) {
    std::vector<std::string> open;
    for (const auto& [other, entry] : entries_) {
      if (entry.kind == Kind::constant && !entry.definition.value) open.push_back(other);
    }
    throw InputError(where, fmt::format("there is no constant {}", name),
                     open.empty() ? "remove it: no constant is left open"
                                  : "the open constants are " + joined(open, ", "));
  }
  Definition& definition = found->second.definition;
  if (definition.value) {
    throw InputError(where,
                     fmt::format("{} has a value already, at {}", name, definition.at.text()),
                     fmt::format("remove that value, as in `const {};`, to set it from outside",
                                 definition.type == Type::real ? "double " + name : name));
  }
  try {
    Scope nothing;
    const Type type = definition.type == Type::boolean ? Type::boolean : Type::real;
    Expr value = *nothing.constant(*parse_expression({where, text}), type, name);
    if (definition.type != Type::integer ||
        (value.value == std::floor(value.value) && std::abs(value.value) < 0x1p53)) {
      value.type = definition.type;
      found->second.meaning = make(std::move(value));
      return;
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the message below says more
  }
  throw InputError(
      where, fmt::format("{} must be {}", name, name_of(definition.type)),
      fmt::format("give one such value, or change its type at {}", definition.at.text()));
}

void Scope::with_constant(const std::string& name, const std::string& text,
                          const std::function<void()>& use) {
  set_constant(name, text);
  // What has a meaning by now did not need the constant.
  const std::size_t independent = resolved_.size();
  use();
  for (; resolved_.size() > independent; resolved_.pop_back()) resolved_.back()->meaning = nullptr;
  entries_.at(name).meaning = nullptr;
}

void Scope::place_variable(const std::string& name, ExprPtr variable) {
  entries_.at(name).meaning = std::move(variable);
}

void Scope::describe_model(ModelType type, std::vector<std::string> reward_names) {
  type_ = type;
  reward_names_ = std::move(reward_names);
}

void Scope::rename(const Renaming& renaming) {
  renaming_ = renaming;
  renamed_formulas_.clear();
}

const std::string& Scope::renamed(const std::string& name) const {
  const auto found = renaming_.find(name);
  return found == renaming_.end() ? name : found->second;
}

ExprPtr Scope::resolve(const Syntax& expr) {
  const Nesting nesting(depth_, expr.at);
  if (++resolved_terms_ > max_model_size) {
    fail(expr.at,
         fmt::format("with its renamed modules, the model has over {} terms",
                     format_count(max_model_size)),
         "write so large a model as a transition table");
  }
  switch (expr.form) {
    case Form::literal: return expr.value;
    case Form::name: return resolve_name(expr);
    case Form::label: return resolve_label(expr);
    case Form::filter: return resolve_filter(expr);
    case Form::query: return resolve_query(expr);
    case Form::multi: return resolve_multi(expr);
    case Form::path: fail(expr.at, "a path formula cannot stand here", "put it within P=? [ ]");
    default: break;
  }
  std::vector<ExprPtr> operands;
  operands.reserve(expr.operands.size());
  for (const SyntaxPtr& operand : expr.operands) operands.push_back(resolve(*operand));
  return expr.form == Form::call ? typed_call(renamed(expr.name), expr.at, std::move(operands))
                                 : typed(expr.op, expr.at, std::move(operands));
}

ExprPtr Scope::resolve(const Syntax& expr, Type type, std::string_view role) {
  ExprPtr result = resolve(expr);
  require_type(*result, type, role, expr.at);
  return result;
}

ExprPtr Scope::constant(const Syntax& expr, Type type, std::string_view role) {
  const ExprPtr result = resolve(expr, type, role);
  if (reads_state(*result)) refuse_variable(expr.at, role);
  return folded(*result, type, expr.at);
}

ExprPtr Scope::resolve_name(const Syntax& expr) {
  // A formula is expanded first, and its text is renamed.
  auto found = entries_.find(expr.name);
  if (found != entries_.end() && found->second.kind == Kind::formula && !renaming_.empty()) {
    if (!renamed_formulas_.contains(expr.name)) {
      renamed_formulas_[expr.name] = resolve(*found->second.definition.value);
    }
    return renamed_formulas_[expr.name];
  }
  const std::string name = renamed(expr.name);
  found = entries_.find(name);
  if (found != entries_.end()) return meaning_of(found->second, expr.at);
  fail(expr.at, fmt::format("there is no variable, constant or formula {}", name),
       entries_.contains(in_quotes(name))
           ? fmt::format("write the label in quotes, as \"{}\", which a shell needs ' ' around",
                         name)
           : "check the spelling, or declare it");
}

ExprPtr Scope::resolve_label(const Syntax& expr) {
  const bool is_built_in = expr.name == "init" || expr.name == "deadlock";
  const auto found = entries_.find(in_quotes(expr.name));
  if (!is_built_in && found != entries_.end()) return meaning_of(found->second, expr.at);
  if (is_built_in || allows_any_label_)
    return make({.op = Op::label, .at = expr.at, .name = expr.name});
  fail(expr.at, fmt::format("there is no label \"{}\"", expr.name),
       fmt::format("check the spelling, or add label \"{}\" = ...;", expr.name));
}

ExprPtr Scope::meaning_of(Entry& entry, const Position& use) {
  if (entry.meaning) return entry.meaning;
  if (entry.fault) throw Error(*entry.fault);
  if (entry.kind == Kind::variable) refuse_variable(use, "a constant or a range");
  if (entry.is_being_resolved) {
    fail(use, fmt::format("{} is defined in terms of itself", entry.definition.name),
         "break the cycle of definitions");
  }
  Renaming renaming = std::exchange(renaming_, {});
  const auto restore = [&] {
    entry.is_being_resolved = false;
    renaming_ = std::move(renaming);
  };
  entry.is_being_resolved = true;
  try {
    entry.meaning = resolve_definition(entry);
  } catch (const Error&) {
    restore();
    throw;
  }
  restore();
  resolved_.push_back(&entry);
  return entry.meaning;
}

ExprPtr Scope::resolve_definition(const Entry& entry) {
  const auto& [at, name, value, type] = entry.definition;
  if (entry.kind == Kind::label) return resolve(*value, Type::boolean, "a label");
  if (entry.kind != Kind::constant) return resolve(*value);
  if (value) return constant(*value, type, "the constant " + name);

  std::vector<std::string> open;
  for (const auto& [other, candidate] : entries_) {
    const bool is_open = !candidate.definition.value && !candidate.meaning;
    if (candidate.kind == Kind::constant && is_open) open.push_back(other + "=VALUE");
  }
  throw OpenConstant(name, at, "give it with --constants " + joined(open, ","));
}

int Scope::reward_structure(const std::string& name_or_number, const Position& at) const {
  const auto named = std::ranges::find(reward_names_, name_or_number);
  if (named != reward_names_.end()) return static_cast<int>(named - reward_names_.begin());
  const std::int64_t number = parse_count(name_or_number).value_or(0);
  if (1 <= number && number <= std::ssize(reward_names_)) return static_cast<int>(number - 1);
  if (reward_names_.empty()) {
    fail(at, "the model has no reward structure",
         allows_any_label_ ? "add a column of rewards or costs"
                           : "add one, between rewards and endrewards");
  }
  std::vector<std::string> known;
  known.reserve(reward_names_.size());
  for (const std::string& name : reward_names_) {
    known.push_back(name.empty() ? std::to_string(known.size() + 1) : name);
  }
  fail(at, fmt::format("the model has no reward structure {}", name_or_number),
       "choose one of " + joined(known, ", "));
}

}  // namespace dist::prism
