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
                              (query.kind == Query::Kind::until && query.wait == 0) ||
                              (query.kind == Query::Kind::budgeted &&
                               std::ranges::all_of(query.reward_bounds, &RewardBound::is_upper));
  if (!ends_at_target || left->needs_checker || right->needs_checker) return false;
  ExprPtr condition = typed(Op::any, expr.at, {right, typed(Op::logical_not, expr.at, {left})});
  // The points of a curve all have the same one.
  if (conditions.empty() || !is_same_condition(*conditions.back(), *condition))
    conditions.push_back(std::move(condition));
  return true;
}

}  // namespace

void Property::skip(const Error& why) {
  fault = why;
  expr = literal(Type::boolean, 0);
}

std::string Property::constants_text() const {
  std::vector<std::string> parts;
  parts.reserve(constants.size());
  for (const auto& [constant, value] : constants)
    parts.push_back(fmt::format("{}={}", constant, value));
  return joined(parts, ", ");
}

std::size_t points_of_first(std::span<const Property> properties) {
  const auto is_other = [&](const Property& property) {
    return property.constants.empty() || property.name != properties[0].name;
  };
  return std::find_if(properties.begin() + 1, properties.end(), is_other) - properties.begin();
}

void require_one_to_ask(std::span<const Property> properties) {
  const auto is_faulty = [](const Property& property) { return property.fault.has_value(); };
  if (!properties.empty() && std::ranges::all_of(properties, is_faulty))
    throw Error(*properties[0].fault);
}

Model::Model(const Source& model, const std::optional<Source>& properties,
             const Constants& constants) {
  const ModelSyntax syntax = parse_model(model);
  start_ = syntax.at;
  scope_.define(syntax);
  define(properties, constants);
  for (const std::string& name : ranges_.empty() ? std::set<std::string>() : names_used(syntax)) {
    if (!ranges_.contains(name)) continue;
    throw InputError(
        model.name, fmt::format("the model depends on {}, so each value is another model", name),
        "give it one value at a time; a range is for a constant that only properties use");
  }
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
  for (const auto& [name, value] : constants) {
    if (!is_range(value)) {
      scope_.set_constant(name, value);
      continue;
    }
    const std::vector<RangeValue>& values = ranges_[name] = range_values(name, value);
    // If two neighbours have the constant's type, all do.
    for (std::size_t k = 0; k < std::min<std::size_t>(values.size(), 2); ++k)
      scope_.with_constant(name, values[k].text, [] {});
  }
  for (std::size_t k = 0; k < file_.size(); ++k) {
    if (file_[k].name.empty()) file_[k].name = std::to_string(k + 1);
  }
}

// A constant with a range is left open, so resolving tells whether the property uses it.
void Model::resolve(const Syntax& syntax, Property property, std::int64_t combinations,
                    std::vector<Property>& found) {
  auto range = ranges_.end();
  try {
    property.expr = scope_.resolve(syntax);
  } catch (const OpenConstant& open) {
    range = ranges_.find(open.name);
    if (range == ranges_.end()) property.skip(open);
  } catch (const Error& fault) {
    property.skip(fault);
  }
  if (range == ranges_.end()) return found.push_back(std::move(property));

  combinations *= std::ssize(range->second);
  if (std::max(combinations, std::ssize(found) + std::ssize(range->second)) > max_range_values) {
    throw InputError(
        "--constants",
        fmt::format("the ranges ask for over {} answers", format_count(max_range_values)),
        "take larger steps, or ask fewer properties with --property");
  }
  property.constants.emplace_back(range->first, 0);
  for (const RangeValue& value : range->second) {
    property.constants.back().second = value.number;
    scope_.with_constant(range->first, value.text,
                         [&] { resolve(syntax, property, combinations, found); });
  }
}

PropertySyntax Model::find(const std::string& asked) const {
  std::vector<std::string> names;
  for (const PropertySyntax& property : file_) {
    names.push_back(property.name);
    if (asked == std::to_string(names.size()) || asked == property.name) return property;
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
  PropertySyntax property = text.properties[0];
  if (property.name.empty()) property.name = property.text;
  return property;
}

std::vector<Property> Model::properties(std::span<const std::string> asked) {
  std::vector<PropertySyntax> chosen = asked.empty() ? file_ : std::vector<PropertySyntax>();
  for (const std::string& one : asked) chosen.push_back(find(one));
  if (chosen.empty() && !file_name_.empty()) {
    throw InputError(file_name_, "the file has no property",
                     R"(add one, such as Pmax=? [ F "done" ])");
  }
  std::vector<Property> found;
  for (const PropertySyntax& one : chosen) {
    if (one.fault) {
      found.emplace_back(Property{one.name, one.text}).skip(*one.fault);
    } else {
      resolve(*one.value, {one.name, one.text}, 1, found);
    }
  }
  require_one_to_ask(found);
  return found;
}

ExprPtr Model::condition(const std::string& text, const std::string& where) {
  const std::string label = in_quotes(text);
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
      if (part.op != Op::query) return;
      for (const int structure : part.query->summed_rewards()) {
        if (std::ranges::count(structures, structure) == 0) structures.push_back(structure);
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
  std::int64_t size = 1;
  for (const ExprPtr& condition : conditions) size += condition->size;
  if (conditions.empty() || size > max_expression_size) return nullptr;
  return typed(Op::all, conditions[0]->at, conditions);
}

}  // namespace dist::prism
