#include "markov/input/prism/model.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.hpp"
#include "base/units.hpp"

namespace dist::prism {
namespace {

bool is_one_word(std::string_view text) {
  return text.find_first_of(" \t\"=<>()[]+*/^!&|?") == text.npos;
}

template <class Visit>
void for_each_checked_part(const Expr& expr, const Visit& visit) {
  if (!expr.needs_checker) return;
  visit(expr);
  for (const ExprPtr& operand : expr.operands) for_each_checked_part(*operand, visit);
}

// Returns false if the expression may need every state.
bool add_settled(const Expr& expr, std::vector<ExprPtr>& conditions) {
  if (!expr.needs_checker) return true;
  if (expr.op == Op::filter &&
      (expr.operands[1]->op != Op::label || expr.operands[1]->name != "init"))
    return false;
  if (expr.op != Op::query) {
    return std::ranges::all_of(expr.operands, [&](auto& e) { return add_settled(*e, conditions); });
  }
  const ExprPtr &left = expr.operands[0], &right = expr.operands[1];
  const Query& query = *expr.query;
  const bool ends_at_target = query.kind == Query::Kind::reach_reward ||
                              (query.kind == Query::Kind::until && query.wait == 0);
  if (!ends_at_target || left->needs_checker || right->needs_checker) return false;
  conditions.push_back(typed(Op::any, expr.at, {right, typed(Op::logical_not, expr.at, {left})}));
  return true;
}

}  // namespace

Model::Model(const Source& model, const std::optional<Source>& properties,
             const Constants& constants) {
  const ModelSyntax syntax = parse_model(model);
  start_ = syntax.at;
  scope_.define(syntax);
  define(properties, constants);
  program_ = compile(syntax, scope_);
}

Model::Model(const Signature& model, const std::optional<Source>& properties,
             const Constants& constants) {
  define(properties, constants);
  for (const ExprPtr& variable : model.variables) {
    scope_.define(Scope::Kind::variable, {.name = variable->name});
    scope_.place_variable(variable->name, variable);
  }
  scope_.describe_model(model.type, model.reward_names);
  if (model.has_rates && model.type == ModelType::mdp) scope_.refuse_bounds();
  scope_.allow_any_label();
  scope_.hide_from_filters(model.unfiltered);
}

void Model::define(const std::optional<Source>& properties, const Constants& constants) {
  if (properties) {
    PropertiesSyntax file = parse_properties(*properties);
    scope_.define(file);
    file_name_ = properties->name;
    file_ = std::move(file.properties);
    for (const PropertySyntax& property : file_) scope_.define_property(property);
  }
  for (const auto& [name, value] : constants) scope_.set_constant(name, value);
}

Property Model::resolve(const PropertySyntax& property, const std::string& fallback_name) {
  if (property.fault) throw Error(*property.fault);
  return {property.name.empty() ? fallback_name : property.name, property.text,
          scope_.resolve(*property.value)};
}

Property Model::find(const std::string& asked) {
  std::vector<std::string> names;
  for (const PropertySyntax& property : file_) {
    const std::string number = std::to_string(names.size() + 1);
    if (asked == number || asked == property.name) return resolve(property, number);
    names.push_back(property.name.empty() ? number : property.name);
  }
  const PropertiesSyntax text = parse_properties({"--property", asked});
  if (is_one_word(asked) && (text.properties.size() != 1 || !scope_.knows(asked))) {
    throw InputError(file_name_, fmt::format("there is no property '{}'", asked),
                     names.empty() ? "name its file with --properties, or give its text"
                                   : "choose among " + joined(names, ", "));
  }
  if (text.properties.size() != 1) {
    throw InputError("--property", fmt::format("'{}' is not one property", asked),
                     "repeat the flag for each");
  }
  return resolve(text.properties[0], text.properties[0].text);
}

std::vector<Property> Model::properties(std::span<const std::string> asked) {
  std::vector<Property> found;
  for (const std::string& one : asked) found.push_back(find(one));
  if (!asked.empty()) return found;
  if (file_.empty() && !file_name_.empty()) {
    throw InputError(file_name_, "the file has no property",
                     R"(add one, such as Pmax=? [ F "done" ])");
  }
  for (const PropertySyntax& property : file_) {
    found.push_back(resolve(property, std::to_string(found.size() + 1)));
  }
  return found;
}

ExprPtr Model::condition(const std::string& text, const std::string& where) {
  const std::string label = '"' + text + '"';
  const bool is_label = !scope_.knows(text) && scope_.knows(label);
  ExprPtr result =
      scope_.resolve(*parse_expression({where, is_label || text == "deadlock" ? label : text}),
                     Type::boolean, "a set of states");
  if (!result->needs_checker) return result;
  throw InputError(where, R"(the labels "init" and "deadlock" can be used in properties only)",
                   "write the condition out, or ask a property");
}

int Model::reward_structure(const std::string& name_or_number) const {
  return scope_.reward_structure(name_or_number, start_);
}

std::vector<int> rewards_needed(std::span<const Property> properties) {
  std::vector<int> structures;
  for (const Property& property : properties) {
    for_each_checked_part(*property.expr, [&](const Expr& part) {
      if (part.op == Op::query && part.query->rewards >= 0 &&
          part.query->kind != Query::Kind::instant &&
          std::ranges::count(structures, part.query->rewards) == 0) {
        structures.push_back(part.query->rewards);
      }
    });
  }
  return structures;
}

const Query* find_query(std::span<const Property> properties,
                        const std::function<bool(const Query&)>& test) {
  const Query* found = nullptr;
  for (const Property& property : properties) {
    for_each_checked_part(*property.expr, [&](const Expr& part) {
      if (found == nullptr && part.op == Op::query && test(*part.query)) found = part.query.get();
    });
  }
  return found;
}

std::map<std::string, Position> labels_needed(std::span<const Property> properties) {
  std::map<std::string, Position> labels;
  for (const Property& property : properties) {
    for_each_checked_part(*property.expr, [&](const Expr& part) {
      if (part.op == Op::label) labels.emplace(part.name, part.at);
    });
  }
  return labels;
}

ExprPtr settled_states(std::span<const Property> properties) {
  std::vector<ExprPtr> conditions;
  for (const Property& property : properties) {
    if (!add_settled(*property.expr, conditions)) return nullptr;
  }
  return conditions.empty() ? nullptr : typed(Op::all, conditions[0]->at, conditions);
}

bool is_prism_file(std::string_view path) {
  const std::string name = lowercase(path);
  return name.ends_with(".prism") || name.ends_with(".nm") || name.ends_with(".pm") ||
         name.ends_with(".sm");
}

}  // namespace dist::prism
