#include <fmt/ranges.h>

#include <cmath>
#include <dist/check.hpp>

#include "base/files.hpp"
#include "base/strings.hpp"
#include "formats/text/numbers.hpp"
#include "library/controllers.hpp"
#include "library/model.hpp"
#include "markov/service/properties.hpp"
#include "parallel/collective/collective.hpp"
#include "parallel/comm/threads.hpp"

namespace dist {
namespace {

bool is_model_text(const std::string& model) {
  return (model.find('\n') != model.npos || model.find("endmodule") != model.npos) &&
         !is_file(model);
}

problem::Settings settings_to_check(const std::string& model,
                                    const std::vector<std::string>& properties,
                                    const CheckOptions& options) {
  problem::Settings settings =
      problem::SolveFields::read({.initial = options.initial,
                                  .tolerance = options.tolerance,
                                  .absolute_tolerance = options.absolute_tolerance,
                                  .max_iterations = options.max_iterations});
  if (!options.keys.empty()) {
    config::Schema schema;
    settings.declare(schema);
    library::assign_keys(
        schema, options.keys,
        "check also takes properties, states, reached, policy, initial, tolerance, "
        "absolute_tolerance, max_iterations, reduce and ranks");
  }
  settings.constants.insert(options.constants.begin(), options.constants.end());
  settings.properties = options.properties;
  settings.property = properties;
  settings.solution = options.states || options.reached;
  settings.reached = options.reached;
  settings.policy = options.policy_file;
  if (options.policy && !options.policy_file.empty())
    throw InputError("policy", "it is given both as arrays and as a file", "keep one of the two");
  if (options.policy) {
    settings.policy_lines = [&](Comm& comm, const auto& states, const auto& actions) {
      return library::own_lines(comm, *options.policy, states, actions);
    };
  }
  settings.reduce = options.reduce;
  settings.allows_several_solutions = true;
  settings.path = model;
  if (is_model_text(model)) settings.model_text = std::exchange(settings.path, "<model>");
  if (model.empty()) throw InputError("", "no model is given", "give its path, or its text");
  if (!settings.asks_properties())
    throw InputError("", "no property is given", "give one, or a file of them as `properties`");
  settings.check();
  return settings;
}

// Joins the ranks' parts of an array. Of threads, only the caller's needs the result.
struct Joiner {
  Comm& comm;
  bool is_for_all;

  template <class Container>
  Container operator()(Container mine) const {
    if (comm.size() == 1) return mine;
    return is_for_all ? allgather_joined(comm, mine) : gather_joined(comm, mine);
  }
};

// Collective.
CheckedStates checked_states(const problem::SolutionOrder& found, Index last_action,
                             const Joiner& join) {
  const formats::Names& names = found.states.names;
  const library::ActionNumbers numbers(found.action_names);
  const Index actions = std::max({numbers.size(), found.action_names.list.size(),
                                  allreduce(join.comm, last_action, Max{}) + 1});
  CheckedStates states{.action_labels = numbers.labels(found.action_names, actions)};
  if (names.variables.empty())
    states.labels = library::labels_in(join(library::label_lines(found.states)));
  for (const std::string& name : names.variables) {
    CheckedStates::Variable variable{name};
    for (auto state = static_cast<Index>(found.states.range.begin); state < found.states.range.end;
         ++state) {
      const std::string text = names.value_of(state, states.variables.size());
      const std::optional<std::int64_t> number = formats::parse_integer(text);
      variable.is_boolean = !number;
      variable.values.push_back(number.value_or(text == "true" ? 1 : 0));
    }
    variable.is_boolean = allreduce(join.comm, int{variable.is_boolean}, Max{}) != 0;
    variable.values = join(std::move(variable.values));
    states.variables.push_back(std::move(variable));
  }
  return states;
}

// Collective.
void add_state_values(std::span<Answer> answers, problem::Properties& properties,
                      const Joiner& join) {
  const problem::SolutionOrder& order = properties.order();
  const library::ActionNumbers numbers(order.action_names);
  Index last_action = 0;
  for (std::size_t k = 0; k < answers.size(); ++k) {
    markov::PolicyTable table = properties.solution(k);
    table.lines = join(std::move(table.lines));
    table.sort();
    Answer& answer = answers[k];
    answer.values.assign(order.states.total_states, NAN);
    answer.policy.assign(order.states.total_states, markov::no_action);
    answer.controller = library::controller_of(table, numbers, order.states.total_states);
    double likeliest = 0;
    for (Index last = -1; const auto& line : table.lines) {
      if (std::exchange(last, line.state) != line.state) likeliest = 0;
      last_action = std::max(last_action, line.action);
      if (line.memory > 0 || line.probability <= likeliest) continue;
      likeliest = line.probability;
      answer.values[line.state] = line.value;
      answer.policy[line.state] = numbers.number_of(line.action);
    }
  }
  const auto states = std::make_shared<CheckedStates>(checked_states(order, last_action, join));
  for (Answer& answer : answers) answer.states = states;
}

Answer::Type public_type(logic::Type type) {
  if (type == logic::Type::boolean) return Answer::Type::boolean;
  return type == logic::Type::integer ? Answer::Type::integer : Answer::Type::real;
}

// Collective.
std::vector<Answer> check_on(const Joiner& join, const problem::Settings& settings,
                             const markov::Hooks& hooks) {
  problem::Properties properties(join.comm, settings, 0, hooks);
  const problem::Questions& questions = properties.questions();
  // The caller gets all answers or none, so no work goes on after a fault.
  const auto refuse = [](const std::optional<Error>& fault) {
    if (fault) throw AgreedError(*fault);
  };
  for (const prism::Property& property : questions.properties) refuse(property.fault);
  properties.build();
  properties.answer(hooks, [&] { refuse(properties.fault(properties.current())); });
  refuse(properties.failure());

  const std::vector<std::string> warnings = library::shared_warnings(join.comm, questions.warnings);
  std::vector<Answer> answers;
  for (const markov::Answer& found : properties.answers()) {
    const prism::Property& property = questions.properties[answers.size()];
    answers.push_back({property.name,
                       property.text,
                       {property.constants.begin(), property.constants.end()},
                       public_type(property.expr->type),
                       found.value.value_or(NAN),
                       found.bounds.low,
                       found.bounds.high,
                       found.front,
                       warnings});
  }
  if (settings.writes_solution()) add_state_values(answers, properties, join);
  return answers;
}

}  // namespace

const std::vector<std::int64_t>& Answer::variable(const std::string& variable_name) const {
  if (!states) throw BadInput("the answer is for the initial state only\n  fix: set `states`");
  const auto found =
      std::ranges::find(states->variables, variable_name, &CheckedStates::Variable::name);
  if (found == states->variables.end()) throw BadInput("there is no variable " + variable_name);
  return found->values;
}

std::vector<Answer> check(const std::string& model, const std::vector<std::string>& properties,
                          const CheckOptions& options, const Communicator& comm) {
  library::Call call(options.should_stop);
  return call.run([&] {
    library::Ranks ranks(comm);
    const problem::Settings settings = agree(ranks.comm(), [&] {
      library::check_threads(options.ranks, comm);
      return settings_to_check(model, properties, options);
    });
    if (ranks.comm().size() > 1) {
      library::require_same(
          ranks.comm(), "the models, the properties or the options",
          fmt::format("{} {} {} {} {} {} {} {} {} {}", settings.model_text.value_or(""), properties,
                      options.constants, options.keys,
                      std::array{options.states, options.reached, settings.has_policy()},
                      settings.initial, settings.tolerance, settings.absolute_tolerance.value_or(0),
                      settings.max_iterations, settings.reduce));
      library::require_same(ranks.comm(), "the properties",
                            options.properties.empty() ? "" : "of a file");
      library::require_same_file(ranks.comm(), "the model's files", settings.path);
      library::require_same_file(ranks.comm(), "the files of properties", settings.properties);
    }
    const auto hooks = call.hooks<markov::Hooks>();
    if (options.ranks == 1) return check_on({ranks.comm(), true}, settings, hooks);
    return std::move(run_ranks(options.ranks, [&](Comm& thread) {
      library::silence(thread);
      return check_on({thread, false}, settings, thread.rank() == 0 ? hooks : markov::Hooks{});
    })[0]);
  });
}

Answer check(const std::string& model, const std::string& property, const CheckOptions& options,
             const Communicator& comm) {
  std::vector<Answer> answers = check(model, std::vector{property}, options, comm);
  if (answers.size() == 1) return std::move(answers[0]);
  throw BadInput("a range of constants gives several answers\n  fix: give the property in a list");
}

}  // namespace dist
