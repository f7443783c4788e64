#include "markov/service/settings.hpp"

#include <fmt/core.h>

#include <dist/solve.hpp>

#include "formats/text/table_keys.hpp"
#include "markov/input/prism/model.hpp"

namespace dist::problem {
namespace {

using config::KeyError;

config::Kind<markov::Family> families() {
  using enum markov::Family;
  return config::choice<markov::Family>(
      {{"garnet", garnet}, {"maze", maze}, {"queue", queue}, {"inventory", inventory}});
}

config::Kind<markov::Sense> objectives() {
  using enum markov::Sense;
  return config::choice<markov::Sense>({{"min", minimize}, {"max", maximize}});
}

config::Kind<Criterion> criteria() {
  using enum Criterion;
  return config::choice<Criterion>({{"discounted", discounted},
                                    {"total", total},
                                    {"average", average},
                                    {"finite", finite},
                                    {"reach", reach}});
}

config::Kind<markov::Method> methods() {
  using enum markov::Method;
  return config::choice<markov::Method>({{"auto", automatic},
                                         {"value-iteration", value_iteration},
                                         {"gauss-seidel", gauss_seidel},
                                         {"modified-policy", modified_policy},
                                         {"policy-iteration", policy_iteration}});
}

config::Kind<ExchangeKind> exchanges() {
  using enum ExchangeKind;
  return config::choice<ExchangeKind>({{"halo", halo},
                                       {"gather-broadcast", gather_broadcast},
                                       {"allgather", allgather},
                                       {"ring", ring}});
}

config::Kind<formats::SolutionFormat> solution_formats() {
  using enum formats::SolutionFormat;
  return config::choice<formats::SolutionFormat>({{"csv", csv}, {"npy", npy}});
}

void check_source(const Settings& settings) {
  if (!settings.generator) {
    if (!settings.path.empty()) return;
    throw KeyError(
        "model.path", "no model is given",
        "name one with --model FILE, or generate one with --generator maze --states 1e5");
  }
  if (!settings.states) {
    throw KeyError("model.generator", "a generated model needs a size", "set model.states");
  }
  if (!settings.terminal.empty()) {
    throw KeyError("model.terminal", "a generated model takes no terminal states",
                   "remove model.terminal");
  }
}

using GivenKeys = std::initializer_list<std::pair<const char*, bool>>;

void refuse_any(GivenKeys keys, std::string_view reason) {
  for (const auto& [key, is_given] : keys) {
    if (is_given)
      throw KeyError(key, fmt::format("{} {}", key, reason), fmt::format("remove {}", key));
  }
}

void check_language(const Settings& settings) {
  const bool is_prism = settings.is_prism();
  if (!is_prism) {
    refuse_any({{"model.constants", !settings.constants.empty() && settings.properties.empty()},
                {"model.rewards", !settings.rewards.empty()}},
               "is for a model in the PRISM language");
    if (prism::holds_module(settings.properties)) {
      throw KeyError("model.properties", settings.properties + " holds a model, and no properties",
                     "name the model first, and then its properties");
    }
  }
  if (settings.asks_properties()) {
    refuse_any({{"model.criterion", settings.criterion != Criterion::discounted},
                {"model.objective", settings.objective.has_value()},
                {"model.discount", settings.discount.has_value()},
                {"model.discount_rate", settings.discount_rate.has_value()},
                {"model.horizon", settings.horizon.has_value()},
                {"model.temperature", settings.temperature.has_value()},
                {"model.terminal_values", !settings.terminal_values.empty()},
                {"model.initial", is_prism && !settings.initial.empty()},
                {"model.terminal", is_prism && !settings.terminal.empty()},
                {"model.goal", is_prism && !settings.goal.empty()},
                {"model.rewards", !settings.rewards.empty()},
                {"solver.init", !settings.init.empty()},
                {"output.q_values", settings.q_values},
                {"output.distribution", settings.distribution}},
               "does not apply when properties are asked, since each states its own question");
  } else if (is_prism && settings.criterion == Criterion::discounted && !settings.discount &&
             !settings.discount_rate) {
    // A fault of the model, such as its type, says more.
    prism::parse_model(prism::read_source(settings.path));
    throw KeyError("model.path", "nothing is asked of the model",
                   "give --properties FILE or --property TEXT; or --discount 0.99, or another "
                   "model.criterion");
  }
}

void check_goal(const Settings& settings) {
  if (settings.criterion != Criterion::reach) {
    if (settings.goal.empty()) return;
    throw KeyError("model.goal", "only the reach criterion has a goal",
                   R"(set model.criterion = "reach"; or use model.terminal, where payoffs end)");
  }
  if (settings.goal.empty()) {
    throw KeyError("model.criterion", "the reach criterion needs a goal",
                   "name its states in model.goal");
  }
  refuse_any({{"model.discount", settings.discount.value_or(1) != 1},
              {"model.rewards", !settings.rewards.empty()},
              {"solver.init", !settings.init.empty()},
              {"output.q_values", settings.q_values}},
             "does not apply to the reach criterion");
}

void check_criterion(const Settings& settings) {
  const Criterion criterion = settings.criterion;
  const bool needs_discount = criterion == Criterion::discounted && !settings.discount_rate;
  if (needs_discount && !settings.discount) {
    throw KeyError("model.discount", "the discounted criterion needs a discount",
                   "set model.discount (--discount 0.99), or choose another model.criterion");
  }
  const bool undiscounted = settings.discount.value_or(1) == 1;
  if (needs_discount && undiscounted) {
    throw KeyError("model.discount", "the discounted criterion needs a discount below 1",
                   R"(lower it, or set model.criterion to "total", "average" or "finite")");
  }
  if ((criterion == Criterion::total || criterion == Criterion::average) && !undiscounted) {
    throw KeyError("model.discount",
                   fmt::format("the {} criterion does not discount", name_of(criterion)),
                   "remove model.discount, or set it to 1");
  }
  if (criterion != Criterion::finite) {
    refuse_any({{"model.terminal_values", !settings.terminal_values.empty()}},
               "is for the finite criterion");
    if (!settings.horizon) return;
    throw KeyError("model.horizon",
                   fmt::format("the {} criterion has no horizon", name_of(criterion)),
                   R"(set model.criterion = "finite", or remove model.horizon)");
  }
  if (!settings.horizon) {
    throw KeyError("model.criterion", "the finite criterion needs a horizon",
                   "set model.horizon to the number of decisions");
  }
  if (!settings.init.empty()) {
    throw KeyError(
        "solver.init", "backward induction takes no earlier solution",
        "remove solver.init; model.terminal_values gives the values after the last stage");
  }
  if (settings.distribution) {
    throw KeyError("output.distribution", "a finite horizon has no long run",
                   "remove output.distribution");
  }
}

void check_variant(const Settings& settings) {
  const bool is_discounted = settings.criterion == Criterion::discounted;
  if (settings.discount_rate && !is_discounted) {
    throw KeyError(
        "model.discount_rate",
        fmt::format("the {} criterion takes no discount rate", name_of(settings.criterion)),
        "remove model.discount_rate");
  }
  if (settings.temperature.value_or(0) == 0) return;
  if ((!is_discounted && settings.criterion != Criterion::finite) || settings.discount_rate) {
    throw KeyError("model.temperature",
                   "the logit model is discounted or finite, and in discrete time",
                   "set model.discount, or remove model.temperature");
  }
  if (!settings.policy.empty()) {
    throw KeyError("model.temperature", "a given policy leaves no choice to shocks",
                   "remove model.temperature, or solver.policy");
  }
}

}  // namespace

SolveFields Settings::declare(config::Schema& keys) {
  using namespace config;
  SolveFields both(keys, *this);  // of the command and the library
  keys.table("model", "The Markov decision process, and what to optimise");
  keys.add("path", path, input_path(),
           "A transition table, a .npz, a folder of matrices, or a model in the PRISM language")
      .flag("model")
      .example(R"("model.csv")")
      .excludes("model.generator")
      .excludes("model.states");
  keys.add("generator", generator, families(), "Generate a model instead, from run.seed")
      .starter(R"("maze")");
  keys.add("states", states, count(markov::min_generated_states, max_index),
           "About how many states to generate")
      .starter("100_000");
  both.add("objective", &Settings::objective, &SolveOptions::objective, objectives(),
           "By default, min for costs, and max for rewards and under reach")
      .example(R"("min")");
  both.add("criterion", &Settings::criterion, &SolveOptions::criterion, criteria(),
           "How payoffs add up over time; reach is the probability of a goal")
      .for_reading();
  both.add(
          "discount", &Settings::discount, &SolveOptions::discount,
          real({.at_least = 0, .at_most = 1}),
          "Weight of the next step: required and below 1 when discounted, 1 by default when finite")
      .starter("0.99");
  both.add("discount_rate", &Settings::discount_rate, &SolveOptions::discount_rate,
           real({.above = 0}),
           "For a model with rates, in place of discount: time t weighs exp(-discount_rate * t)")
      .example("0.05")
      .excludes("model.discount");
  both.add("horizon", &Settings::horizon, &SolveOptions::horizon, count(1, max_index),
           "Decisions under the finite criterion")
      .example("20")
      .for_reading();
  keys.add("terminal_values", terminal_values, input_path(),
           "The values after the last stage, in place of 0: a run folder, a table of state and "
           "value, or a .npy")
      .example(R"("bequest.csv")");
  both.add("temperature", &Settings::temperature, &SolveOptions::temperature, real({.at_least = 0}),
           "The scale of logit shocks to the payoffs, for dynamic discrete choice")
      .example("1.0");
  both.add("initial", &Settings::initial, &SolveOptions::initial, text(),
           "The state whose value is reported, and from which the distribution starts")
      .example(R"("start")");
  both.add("terminal", &Settings::terminal, &SolveOptions::terminal, text(),
           "States where the process ends, with value 0")
      .for_reading();
  both.add("goal", &Settings::goal, &SolveOptions::goal, text(),
           R"(States to reach, under the reach criterion or as a property's label "goal")")
      .for_reading();
  keys.add("normalize", normalize, boolean(),
           "Rescale rows whose sum is further than 1e-5 from 1, instead of refusing them")
      .for_reading();
  declare_table_keys(keys, layout);
  keys.add_table("columns", columns, text(),
                 "The column, by name or from 1, that is a table's state, action, next_state, "
                 "probability, rate, reward, cost or done")
      .example(R"({ state = "from", next_state = "to" })")
      .for_reading();
  keys.add_table(
          "constants", constants, scalar(),
          "Values, or ranges A:B and A:STEP:B, for the open constants of a model or properties in "
          "the PRISM language")
      .example("{ K = 4, p = 0.7 }")
      .for_reading();
  keys.add("properties", properties, input_path(),
           "A file of PRISM properties, for a model in any format")
      .example(R"("model.props")");
  keys.add("property", property, text(),
           "A property to answer: its name or number in that file, or its text; by default all");
  keys.add("rewards", rewards, text(),
           "The PRISM reward structure for a criterion, by name or number; by default the first")
      .example(R"("energy")")
      .for_reading();

  keys.table("solver", "How it is solved");
  both.add("method", &Settings::method, &SolveOptions::method, methods(),
           "auto chooses and switches by what it observes")
      .may_change();
  both.add("tolerance", &Settings::tolerance, &SolveOptions::tolerance, real({.above = 0}),
           "Stop once the proven error is at most this times the largest |value|, or a property's "
           "own")
      .may_change();
  both.add("absolute_tolerance", &Settings::absolute_tolerance, &SolveOptions::absolute_tolerance,
           real({.above = 0}), "Stop once the proven error is at most this; replaces tolerance")
      .example("1e-4")
      .may_change();
  both.add("max_iterations", &Settings::max_iterations, &SolveOptions::max_iterations, count(1),
           "Give up after this many")
      .may_change();
  both.add("comm_period", &Settings::comm_period, &SolveOptions::comm_period, count(1),
           "Local sweeps between exchanges; 1 by default, with every method")
      .example("1")
      .may_change();
  both.add("exchange", &Settings::exchange, &SolveOptions::exchange, exchanges(),
           "How ranks share values")
      .may_change();
  keys.add("reduce", reduce, boolean(),
           "For properties, merge equivalent states and leave out those that cannot matter")
      .may_change();
  keys.add("init", init, input_path(),
           "Start from a run folder, a solution.csv or a .npy of values")
      .example(R"("runs/earlier")")
      .may_change();
  keys.add(
          "policy", policy, input_path(),
          "Evaluate this policy, and do not optimise: a run folder, a table like its solution.csv, "
          "or a .npy")
      .example(R"("rule.csv")");

  keys.table("output", "What is written");
  keys.add("format", format, solution_formats(),
           "solution.csv, or values.npy, policy.npy and any gains.npy");
  keys.add("solution", solution, boolean(),
           "Write every state's value and action; by default, unless properties are asked")
      .example("true")
      .may_change();
  keys.add("reached", reached, boolean(),
           "Write the solution for just the states that its policy reaches from the initial one")
      .may_change();
  keys.add("q_values", q_values, boolean(), "Write each action's value to q_values.csv")
      .may_change();
  keys.add("distribution", distribution, boolean(),
           "Write the long-run distribution under the policy to distribution.csv")
      .may_change();
  return both;
}

void Settings::check() const {
  check_source(*this);
  check_language(*this);
  refuse_any({{"output.reached", reached && !writes_solution()}}, "needs output.solution");
  if (!asks_properties()) check_problem();
}

bool Settings::is_prism() const { return model_text || prism::is_prism_file(path); }

void Settings::check_problem() const {
  check_goal(*this);
  check_variant(*this);
  check_criterion(*this);
}

markov::Problem Settings::problem(markov::Sense natural) const {
  if (criterion == Criterion::reach)
    return {objective.value_or(markov::Sense::maximize), markov::Criterion::total};
  return {objective.value_or(natural), static_cast<markov::Criterion>(criterion),
          discount.value_or(1), horizon.value_or(0), temperature.value_or(0)};
}

std::string name_of(markov::Family family) { return families().spell(family); }
std::string name_of(markov::Sense objective) { return objectives().spell(objective); }
std::string name_of(Criterion criterion) { return criteria().spell(criterion); }
std::string name_of(markov::Criterion criterion) {
  return name_of(static_cast<Criterion>(criterion));
}
std::string name_of(markov::Method method) { return methods().spell(method); }
std::string name_of(ExchangeKind exchange) { return exchanges().spell(exchange); }

}  // namespace dist::problem
