#include "markov/service/settings.hpp"

#include <fmt/core.h>

#include "formats/text/table_keys.hpp"
#include "markov/input/prism/model.hpp"

namespace dist::problem {
namespace {

config::Kind<mdp::Family> families() {
  using enum mdp::Family;
  return config::choice<mdp::Family>(
      {{"garnet", garnet}, {"maze", maze}, {"queue", queue}, {"inventory", inventory}});
}

config::Kind<mdp::Objective> objectives() {
  using enum mdp::Objective;
  return config::choice<mdp::Objective>({{"min", minimize}, {"max", maximize}});
}

config::Kind<Criterion> criteria() {
  using enum Criterion;
  return config::choice<Criterion>({{"discounted", discounted},
                                    {"total", total},
                                    {"average", average},
                                    {"finite", finite},
                                    {"reach", reach}});
}

config::Kind<vi::Method> methods() {
  using enum vi::Method;
  return config::choice<vi::Method>({{"auto", automatic},
                                     {"value-iteration", value_iteration},
                                     {"gauss-seidel", gauss_seidel},
                                     {"modified-policy", modified_policy},
                                     {"policy-iteration", policy_iteration}});
}

config::Kind<vi::ExchangeKind> exchanges() {
  using enum vi::ExchangeKind;
  return config::choice<vi::ExchangeKind>({{"halo", halo},
                                           {"gather-broadcast", gather_broadcast},
                                           {"allgather", allgather},
                                           {"ring", ring}});
}

config::Kind<formats::SolutionFormat> solution_formats() {
  using enum formats::SolutionFormat;
  return config::choice<formats::SolutionFormat>({{"csv", csv}, {"npy", npy}});
}

void check_source(const Settings& settings, const config::Schema& schema) {
  if (!settings.generator) {
    if (!settings.path.empty()) return;
    schema.refuse("model.path", "no model is given",
                  "name one with --model FILE, or generate one with --generator maze --states 1e5");
  }
  if (!settings.states) {
    schema.refuse("model.generator", "a generated model needs a size", "set model.states");
  }
  if (!settings.terminal.empty()) {
    schema.refuse("model.terminal", "a generated model takes no terminal states",
                  "remove model.terminal");
  }
}

using GivenKeys = std::initializer_list<std::pair<const char*, bool>>;

void refuse_any(const config::Schema& schema, GivenKeys keys, std::string_view reason) {
  for (const auto& [key, is_given] : keys) {
    if (is_given)
      schema.refuse(key, fmt::format("{} {}", key, reason), fmt::format("remove {}", key));
  }
}

void check_language(const Settings& settings, const config::Schema& schema) {
  if (!prism::is_prism_file(settings.path)) {
    refuse_any(schema,
               {{"model.constants", !settings.constants.empty()},
                {"model.properties", !settings.properties.empty()},
                {"model.property", !settings.property.empty()},
                {"model.rewards", !settings.rewards.empty()}},
               "is for a model in the PRISM language, in a file named .prism, .nm or .pm");
  } else if (settings.asks_properties()) {
    refuse_any(schema,
               {{"model.criterion", settings.criterion != Criterion::discounted},
                {"model.objective", settings.objective.has_value()},
                {"model.discount", settings.discount.has_value()},
                {"model.discount_rate", settings.discount_rate.has_value()},
                {"model.horizon", settings.horizon.has_value()},
                {"model.temperature", settings.temperature.has_value()},
                {"model.initial", !settings.initial.empty()},
                {"model.terminal", !settings.terminal.empty()},
                {"model.goal", !settings.goal.empty()},
                {"model.rewards", !settings.rewards.empty()},
                {"solver.init", !settings.init.empty()},
                {"solver.policy", !settings.policy.empty()},
                {"output.q_values", settings.q_values},
                {"output.distribution", settings.distribution}},
               "does not apply when properties are asked, since each states its own question");
  } else if (settings.criterion == Criterion::discounted && !settings.discount) {
    // A fault of the model, such as its type, says more.
    prism::parse_model(prism::read_source(settings.path));
    schema.refuse("model.path", "nothing is asked of the model",
                  "give --properties FILE or --property TEXT; or --discount 0.99, or another "
                  "model.criterion");
  }
}

void check_goal(const Settings& settings, const config::Schema& schema) {
  if (settings.criterion != Criterion::reach) {
    if (settings.goal.empty()) return;
    schema.refuse("model.goal", "only the reach criterion has a goal",
                  R"(set model.criterion = "reach"; or use model.terminal, where payoffs end)");
  }
  if (settings.goal.empty()) {
    schema.refuse("model.criterion", "the reach criterion needs a goal",
                  "name its states in model.goal");
  }
  refuse_any(schema,
             {{"model.discount", settings.discount.value_or(1) != 1},
              {"model.rewards", !settings.rewards.empty()},
              {"solver.init", !settings.init.empty()},
              {"output.q_values", settings.q_values}},
             "does not apply to the reach criterion");
}

void check_criterion(const Settings& settings, const config::Schema& schema) {
  const Criterion criterion = settings.criterion;
  const bool needs_discount = criterion == Criterion::discounted && !settings.discount_rate;
  if (needs_discount && !settings.discount) {
    schema.refuse("model.discount", "the discounted criterion needs a discount",
                  "set model.discount (--discount 0.99), or choose another model.criterion");
  }
  const bool undiscounted = settings.discount.value_or(1) == 1;
  if (needs_discount && undiscounted) {
    schema.refuse("model.discount", "the discounted criterion needs a discount below 1",
                  R"(lower it, or set model.criterion to "total", "average" or "finite")");
  }
  if ((criterion == Criterion::total || criterion == Criterion::average) && !undiscounted) {
    schema.refuse("model.discount",
                  fmt::format("the {} criterion does not discount", name_of(criterion)),
                  "remove model.discount, or set it to 1");
  }
  if (criterion != Criterion::finite) {
    if (!settings.horizon) return;
    schema.refuse("model.horizon",
                  fmt::format("the {} criterion has no horizon", name_of(criterion)),
                  R"(set model.criterion = "finite", or remove model.horizon)");
  }
  if (!settings.horizon) {
    schema.refuse("model.criterion", "the finite criterion needs a horizon",
                  "set model.horizon to the number of decisions");
  }
  if (!settings.init.empty()) {
    schema.refuse("solver.init", "backward induction starts from 0, and takes no earlier solution",
                  "remove solver.init");
  }
  if (settings.distribution) {
    schema.refuse("output.distribution", "a finite horizon has no long run",
                  "remove output.distribution");
  }
}

void check_variant(const Settings& settings, const config::Schema& schema) {
  const bool is_discounted = settings.criterion == Criterion::discounted;
  if (settings.discount_rate && !is_discounted) {
    schema.refuse(
        "model.discount_rate",
        fmt::format("the {} criterion takes no discount rate", name_of(settings.criterion)),
        "remove model.discount_rate");
  }
  if (settings.temperature.value_or(0) == 0) return;
  if (!is_discounted || settings.discount_rate) {
    schema.refuse("model.temperature", "the logit model is discounted, and in discrete time",
                  "set model.discount, or remove model.temperature");
  }
  if (!settings.policy.empty()) {
    schema.refuse("model.temperature", "a given policy leaves no choice to shocks",
                  "remove model.temperature, or solver.policy");
  }
}

}  // namespace

void Settings::declare(config::Schema& schema) {
  schema.table("model", "The Markov decision process, and what to optimise");
  schema
      .add("path", path, config::input_path(),
           "A transition table, a .npz, a folder of matrices, or a .prism, .nm or .pm file")
      .flag("model")
      .example(R"("model.csv")")
      .excludes("model.generator")
      .excludes("model.states");
  schema.add("generator", generator, families(), "Generate a model instead, from run.seed")
      .starter(R"("maze")");
  schema
      .add("states", states, config::count(mdp::min_generated_states, mdp::max_index),
           "About how many states to generate")
      .starter("100_000");
  schema
      .add("objective", objective, objectives(),
           "By default, min for costs, and max for rewards and under reach")
      .example(R"("min")");
  schema.add("criterion", criterion, criteria(),
             "How payoffs add up over time; reach is the probability of a goal");
  schema
      .add(
          "discount", discount, config::real({.at_least = 0, .at_most = 1}),
          "Weight of the next step: required and below 1 when discounted, 1 by default when finite")
      .starter("0.99");
  schema
      .add("discount_rate", discount_rate, config::real({.above = 0}),
           "For a model with rates, in place of discount: time t weighs exp(-discount_rate * t)")
      .example("0.05")
      .excludes("model.discount");
  schema
      .add("horizon", horizon, config::count(1, mdp::max_index),
           "Decisions under the finite criterion")
      .example("20");
  schema
      .add("temperature", temperature, config::real({.at_least = 0}),
           "The scale of logit shocks to the payoffs, for dynamic discrete choice")
      .example("1.0");
  schema
      .add("initial", initial, config::text(),
           "The state whose value is reported, and from which the distribution starts")
      .example(R"("start")");
  schema.add("terminal", terminal, config::text(), "States where the process ends, with value 0");
  schema.add("goal", goal, config::text(), "States to reach, under the reach criterion");
  schema.add("normalize", normalize, config::boolean(),
             "Rescale rows whose sum is further than 1e-5 from 1, instead of refusing them");
  declare_table_keys(schema, layout);
  schema
      .add_table("columns", columns, config::text(),
                 "The column, by name or from 1, that is a table's state, action, next_state, "
                 "probability, rate, reward, cost or done")
      .example(R"({ state = "from", next_state = "to" })");
  schema
      .add_table("constants", constants, config::scalar(),
                 "Values for the open constants of a model in the PRISM language")
      .example("{ K = 4, p = 0.7 }");
  schema.add("properties", properties, config::input_path(), "A file of PRISM properties")
      .example(R"("model.props")");
  schema.add("property", property, config::text(),
             "A property to answer: its name or number in that file, or its text; by default all");
  schema
      .add("rewards", rewards, config::text(),
           "The PRISM reward structure for a criterion, by name or number; by default the first")
      .example(R"("energy")");

  schema.table("solver", "How it is solved");
  schema.add("method", solver.method, methods(), "auto chooses and switches by what it observes")
      .may_change();
  schema
      .add("tolerance", solver.tolerance, config::real({.above = 0}),
           "Stop once the proven error is at most this times the largest |value|, or a property's "
           "own")
      .may_change();
  schema
      .add("absolute_tolerance", solver.absolute_tolerance, config::real({.above = 0}),
           "Stop once the proven error is at most this; replaces tolerance")
      .example("1e-4")
      .may_change();
  schema.add("max_iterations", solver.max_iterations, config::count(1), "Give up after this many")
      .may_change();
  schema
      .add("comm_period", solver.comm_period, config::count(1),
           "Local sweeps between exchanges; 1 by default, with every method")
      .example("1")
      .may_change();
  schema.add("exchange", solver.exchange, exchanges(), "How ranks share values").may_change();
  schema
      .add("init", init, config::input_path(),
           "Start from a run folder, a solution.csv or a .npy of values")
      .example(R"("runs/earlier")")
      .may_change();
  schema
      .add("policy", policy, config::input_path(),
           "Evaluate this policy, and do not optimise: a run folder, a table of state and action, "
           "or a .npy")
      .example(R"("rule.csv")");

  schema.table("output", "What is written");
  schema.add("format", format, solution_formats(), "solution.csv, or values.npy and policy.npy");
  schema
      .add("solution", solution, config::boolean(),
           "Write every state's value and action; by default, unless properties are asked")
      .example("true")
      .may_change();
  schema.add("q_values", q_values, config::boolean(), "Write each action's value to q_values.csv")
      .may_change();
  schema
      .add("distribution", distribution, config::boolean(),
           "Write the long-run distribution under the policy to distribution.csv")
      .may_change();
}

void Settings::check(const config::Schema& schema) const {
  check_source(*this, schema);
  check_language(*this, schema);
  if (!asks_properties()) check_problem(schema);
}

void Settings::check_problem(const config::Schema& schema) const {
  check_goal(*this, schema);
  check_variant(*this, schema);
  check_criterion(*this, schema);
}

vi::Problem Settings::problem(mdp::Objective natural) const {
  if (criterion == Criterion::reach)
    return {objective.value_or(mdp::Objective::maximize), vi::Criterion::total};
  return {objective.value_or(natural), static_cast<vi::Criterion>(criterion), discount.value_or(1),
          horizon.value_or(0)};
}

std::string name_of(mdp::Family family) { return families().spell(family); }
std::string name_of(mdp::Objective objective) { return objectives().spell(objective); }
std::string name_of(Criterion criterion) { return criteria().spell(criterion); }
std::string name_of(vi::Criterion criterion) { return name_of(static_cast<Criterion>(criterion)); }
std::string name_of(vi::Method method) { return methods().spell(method); }
std::string name_of(vi::ExchangeKind exchange) { return exchanges().spell(exchange); }

}  // namespace dist::problem
