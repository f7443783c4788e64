#include "markov/input/prism/program.hpp"

#include <fmt/core.h>

#include <bit>
#include <limits>
#include <set>

#include "base/strings.hpp"

namespace dist::prism {
namespace {

constexpr std::int64_t least_value = std::numeric_limits<std::int32_t>::min();
constexpr std::int64_t most_value = std::numeric_limits<std::int32_t>::max();
constexpr std::size_t max_variables = 10'000;

class Compiler {
 public:
  Compiler(const ModelSyntax& syntax, Scope& scope) : syntax_(syntax), scope_(scope) {}

  Program run() && {
    if (syntax_.modules.empty()) {
      fail(syntax_.at, "the model has no module", "add one, between module and endmodule");
    }
    program_.type = syntax_.type;
    find_bases();
    for_each_variable([&](const Declaration& variable, int module) { declare(variable, module); });
    auto next = program_.variables.begin();
    for_each_variable([&](const Declaration& variable, int) { lay_out(variable, *next++); });
    // This finds cycles among formulas, before a renaming could follow one.
    check_all(syntax_.constants, Form::name);
    check_all(syntax_.formulas, Form::name);
    check_all(syntax_.labels, Form::label);

    for (int module = 0; module < std::ssize(syntax_.modules); ++module) write_out(module);
    scope_.rename({});
    program_.synchronisations = compose(syntax_, program_.modules);
    if (syntax_.initial) program_.initial = resolve(*syntax_.initial, Type::boolean, "init");
    add_rewards();
    return std::move(program_);
  }

 private:
  void find_bases() {
    std::map<std::string_view, const ModuleSyntax*> by_name;
    for (const ModuleSyntax& module : syntax_.modules) {
      if (by_name.emplace(module.name, &module).second) continue;
      fail(module.at, fmt::format("there are two modules {}", module.name), "rename one");
    }
    for (const ModuleSyntax& module : syntax_.modules) {
      const ModuleSyntax* base = module.base.empty() ? &module : by_name[module.base];
      if (base == nullptr || !base->base.empty()) {
        fail(module.at, fmt::format("there is no written-out module {} to copy", module.base),
             "name a module that has its own variables and commands");
      }
      bases_.push_back(base);
    }
  }

  template <class Visit>
  void for_each_variable(const Visit& visit) {
    for (const Declaration& variable : syntax_.globals) visit(variable, -1);
    for (int module = 0; module < std::ssize(bases_); ++module) {
      scope_.rename(syntax_.modules[module].renaming);
      for (const Declaration& variable : bases_[module]->variables) visit(variable, module);
    }
    scope_.rename({});
  }

  void declare(const Declaration& declaration, int module) {
    const std::string& name = scope_.renamed(declaration.name);
    const bool is_copy = module >= 0 && !syntax_.modules[module].base.empty();
    scope_.define(Scope::Kind::variable,
                  {is_copy ? syntax_.modules[module].at : declaration.at, name});
    if (program_.variables.size() == max_variables) {
      fail(declaration.at, fmt::format("a model may have at most {} variables", max_variables),
           "merge some into one with a wider range");
    }
    number_of_[name] = static_cast<int>(program_.variables.size());
    program_.variables.push_back({.name = name, .type = declaration.type, .module = module});
  }

  void lay_out(const Declaration& declaration, Variable& variable) {
    const auto value_of = [&](const SyntaxPtr& expr, std::string_view role) {
      return static_cast<std::int64_t>(scope_.constant(*expr, variable.type, role)->value);
    };
    if (variable.type == Type::integer) {
      variable.low = declaration.low ? value_of(declaration.low, "a range") : least_value;
      variable.high = declaration.high ? value_of(declaration.high, "a range") : most_value;
      if (declaration.low) variable.initial = variable.low;
    }
    const std::string range = fmt::format("[{}..{}]", variable.low, variable.high);
    if (variable.low > variable.high || variable.low < least_value || variable.high > most_value) {
      fail(declaration.at, fmt::format("{} cannot have the range {}", variable.name, range),
           "put the lower bound first, and keep both within 32 bits");
    }
    if (declaration.initial && syntax_.initial) {
      fail(declaration.at,
           fmt::format("{} has an initial value, and there is an init block too", variable.name),
           "move the value into the block");
    }
    if (declaration.initial) variable.initial = value_of(declaration.initial, "an initial value");
    if (variable.initial < variable.low || variable.initial > variable.high) {
      fail(declaration.initial->at,
           fmt::format("{} starts at {}, outside its range {}", variable.name, variable.initial,
                       range),
           "widen the range, or change the initial value");
    }

    const auto bits =
        static_cast<int>(std::bit_width(static_cast<Word>(variable.high - variable.low)));
    if (bits > free_bits_) {
      ++program_.words;
      free_bits_ = 64;
    }
    free_bits_ -= bits;
    variable.field = {program_.words - 1, free_bits_ % 64, (Word{1} << bits) - 1};
    scope_.place_variable(variable.name, make({.op = Op::variable,
                                               .at = declaration.at,
                                               .name = variable.name,
                                               .type = variable.type,
                                               .value = static_cast<double>(variable.low),
                                               .field = variable.field}));
  }

  // A constant needs a value only if the model or an asked property uses it.
  void check_all(const std::vector<Definition>& definitions, Form reference) {
    for (const Definition& definition : definitions) {
      try {
        scope_.resolve({.form = reference, .at = definition.at, .name = definition.name});
      } catch (const OpenConstant&) {
        continue;
      }
    }
  }

  ExprPtr resolve(const Syntax& expr, Type type, std::string_view role) {
    ExprPtr result = scope_.resolve(expr, type, role);
    if (result->needs_checker) {
      fail(expr.at, R"(the labels "init" and "deadlock" can be used in properties only)",
           "write the condition out");
    }
    return result;
  }

  void write_out(int module) {
    scope_.rename(syntax_.modules[module].renaming);
    Module& result =
        program_.modules.emplace_back(syntax_.modules[module].at, syntax_.modules[module].name);
    for (const auto& written : bases_[module]->commands) {
      Command& command =
          result.commands.emplace_back(written.at, scope_.renamed(written.action),
                                       resolve(*written.guard, Type::boolean, "a guard"));
      for (const auto& [probability, assignments] : written.updates) {
        Update& update = command.updates.emplace_back(
            resolve(*probability, Type::real, program_.has_rates() ? "a rate" : "a probability"));
        std::set<int> assigned;
        for (const auto& one : assignments) {
          const Assignment& assignment =
              update.assignments.emplace_back(resolve_assignment(one, module));
          if (assigned.insert(assignment.variable).second) continue;
          fail(assignment.at, fmt::format("this update sets {} twice", assignment.name),
               "remove one");
        }
      }
    }
  }

  Assignment resolve_assignment(const AssignmentOf<SyntaxPtr>& written, int module) {
    Assignment assignment{written.at, scope_.renamed(written.name)};
    const auto found = number_of_.find(assignment.name);
    if (found == number_of_.end()) {
      fail(assignment.at, fmt::format("there is no variable {}", assignment.name),
           "check the spelling, or declare it");
    }
    const Variable& variable = program_.variables[assignment.variable = found->second];
    if (variable.module >= 0 && variable.module != module) {
      fail(assignment.at,
           fmt::format("module {} cannot set {}, which belongs to module {}",
                       syntax_.modules[module].name, variable.name,
                       syntax_.modules[variable.module].name),
           "make the variable global, or let the modules synchronise on an action");
    }
    assignment.value = resolve(*written.value, variable.type, "the new value of " + variable.name);
    return assignment;
  }

  void add_rewards() {
    std::set<std::string_view> actions{""};
    for (const Synchronisation& one : program_.synchronisations) actions.insert(one.action);
    for (const Module& module : program_.modules) {
      for (const Command& command : module.commands) actions.insert(command.action);
    }
    std::vector<std::string> names;
    for (const RewardsSyntax& rewards : syntax_.rewards) {
      if (!rewards.name.empty() && std::ranges::count(names, rewards.name) > 0) {
        fail(rewards.at, fmt::format("there are two reward structures \"{}\"", rewards.name),
             "rename one");
      }
      names.push_back(rewards.name);
      std::vector<RewardItem>& items = program_.rewards.emplace_back();
      for (const auto& item : rewards.items) {
        if (item.action && !actions.contains(*item.action)) {
          fail(item.guard->at, fmt::format("no command has the action {}", *item.action),
               "check the spelling, or remove this reward");
        }
        items.push_back({item.action, resolve(*item.guard, Type::boolean, "a reward's guard"),
                         resolve(*item.value, Type::real, "a reward")});
      }
    }
    scope_.describe_model(program_.type, std::move(names));
  }

  const ModelSyntax& syntax_;
  Scope& scope_;
  Program program_;
  std::vector<const ModuleSyntax*> bases_;  // for each module: the one whose text it has
  std::map<std::string, int> number_of_;
  int free_bits_ = 64;
};

}  // namespace

Program compile(const ModelSyntax& syntax, Scope& scope) { return Compiler(syntax, scope).run(); }

std::string Variable::text_in(const Word* state) const {
  if (type == Type::boolean) return value_in(state) != 0 ? "true" : "false";
  return std::to_string(value_in(state));
}

std::string Program::describe(const Word* state, const Word* shown) const {
  std::vector<std::string> values;
  values.reserve(variables.size());
  for (const Variable& variable : variables) {
    if (shown == nullptr || variable.field.of(shown) != 0)
      values.push_back(variable.name + "=" + variable.text_in(state));
  }
  return "(" + joined(values, ", ") + ")";
}

std::vector<const Expr*> conjuncts_of(const Expr& expr) {
  if (expr.op != Op::all) return {&expr};
  std::vector<const Expr*> all;
  for (const ExprPtr& operand : expr.operands) {
    std::ranges::copy(conjuncts_of(*operand), std::back_inserter(all));
  }
  return all;
}

}  // namespace dist::prism
