#include <fmt/core.h>

#include "library/controllers.hpp"
#include "library/model.hpp"
#include "library/stage_payoffs.hpp"
#include "parallel/collective/agree.hpp"

namespace dist {
namespace {

using PolicyArray = std::optional<std::span<const std::int32_t>>;

void check_arrays(const Model& model, PolicyArray policy, const SolveOptions& options) {
  const auto require = [&](bool fits, const char* name, std::size_t items,
                           const std::string& file) {
    if (!file.empty()) {
      throw InputError(name, "it is given both as an array and as a file", "keep one of the two");
    }
    if (fits) return;
    throw InputError(
        name, fmt::format("it has {} items, but the model has {} states", items, model.states()),
        "give one for each state");
  };
  if (const auto init = options.init; !init.empty()) {
    require(std::ssize(init) == model.states(), "init", init.size(), options.init_file);
  }
  if (const auto last = options.terminal_values; !last.empty()) {
    require(std::ssize(last) == model.states(), "terminal_values", last.size(),
            options.terminal_values_file);
  }
  if (policy) {
    require(!policy->empty() && std::ssize(*policy) % model.states() == 0, "policy", policy->size(),
            options.policy_file);
  }
}

// Collective. A rank's files may be its own copies, so only their presence counts.
void require_same_options(Comm& comm, const SolveOptions& options, PolicyArray policy) {
  if (comm.size() == 1) return;
  library::require_same(
      comm, "the options",
      fmt::format("{}{} {} {} {} {} {} {}", problem::SolveFields::text(options),
                  options.init.empty(), options.init_file.empty(), options.policy_file.empty(),
                  policy ? policy->size() : 0, options.terminal_values.empty(),
                  options.terminal_values_file.empty(), !options.stage_payoffs));
}

problem::Settings settings_of(const SolveOptions& options, bool has_policy) {
  problem::Settings settings = problem::SolveFields::read(options);
  // The checks ask only whether these are set.
  settings.init = options.init.empty() ? options.init_file : "given";
  settings.policy = has_policy ? "given" : options.policy_file;
  settings.terminal_values =
      options.terminal_values.empty() ? options.terminal_values_file : "given";
  settings.check_problem();
  if (options.stage_payoffs && !settings.horizon) {
    throw InputError("stage_payoffs", "only the finite criterion has stages",
                     R"(set criterion = "finite", and a horizon)");
  }
  settings.terminal_values = options.terminal_values_file;
  settings.init = options.init_file;
  settings.policy = options.policy_file;
  return settings;
}

// A block's part of an array that has stage after stage of all states, with the last stage first.
template <class T>
std::vector<T> part_of(std::span<const T> all, std::int64_t states, Range block) {
  std::vector<T> part;
  for (; !all.empty(); all = all.first(all.size() - states)) {
    const std::span<const T> mine = all.last(states).subspan(block.begin, block.size());
    part.insert(part.end(), mine.begin(), mine.end());
  }
  return part;
}

markov::GivenPolicy policy_of(std::span<const std::int32_t> all, const problem::Instance& instance,
                              const library::ActionNumbers& numbers) {
  const std::int64_t states = instance.states.total_states;
  markov::GivenPolicy policy = given_policy(instance, part_of(all, states, instance.states.range),
                                            std::ssize(all) / states, "");
  if (numbers.size() == 0) return policy;
  for (Index& action : policy.actions) action = numbers.position_of(action);
  policy.locate = [&numbers, by_position = policy.locate](Index state,
                                                          std::optional<Index> action) {
    markov::FaultSite site = by_position(state, action);
    site.action = std::to_string(numbers.number_of(action.value_or(0)));
    return site;
  };
  return policy;
}

// Collective.
void require_convergence(Comm& comm, const problem::Instance& instance,
                         const markov::Solution& solution) {
  if (solution.stop == markov::Stop::converged) return;
  if (solution.stop == markov::Stop::interrupted) throw library::interruption();
  throw NotConverged(explain_shortfall(comm, instance, solution, /*can_resume=*/false));
}

// Collective. A row that only its payoff rules out may be available at some stages.
problem::Model with_all_rows(Comm& comm, library::Call& call, const Model& given) {
  static constexpr std::array zero{0.0};
  const std::array terms{Term<double>{zero, false, false}};
  const auto& [description, model] = *Internals::state(given);
  return with_table(comm, call, *description, model, {terms, description->actions});
}

Solution answer(const Model& given, PolicyArray policy, const SolveOptions& options,
                const Controller* controller = nullptr) {
  const auto& [description, whole] = *Internals::state(given);
  const Communicator& communicator = description->communicator;
  library::Call call(options.should_stop);
  return call.run([&] {
    library::Ranks ranks(communicator);
    Comm& comm = ranks.comm();
    problem::Settings settings = agree(comm, [&] {
      library::check_threads(options.ranks, communicator);
      check_arrays(given, policy, options);
      if (!description->goal.empty() && options.goal != description->goal) {
        throw InputError("model.goal", "the model was read with another goal", "read it again");
      }
      if (controller != nullptr && (options.stage_payoffs || !options.policy_file.empty())) {
        throw InputError("policy", "a Controller goes with neither stage_payoffs nor policy_file",
                         "give an action for each state");
      }
      return settings_of(options, policy || controller != nullptr);
    });
    if (controller != nullptr) {
      settings.policy_lines = [&](Comm& group, const auto& states, const auto& actions) {
        return library::own_lines(group, *controller, states, actions);
      };
    }
    require_same_options(comm, options, policy);
    settings.path = description->path;
    problem::Model model = with_terminal_states(
        comm, options.stage_payoffs ? with_all_rows(comm, call, given) : whole, settings.terminal);
    const problem::Instance& instance = model.instance();
    const std::int64_t states = given.states();
    if (settings.horizon.value_or(0) * states > 1 << 24)
      agree(comm, [&] { require_fit(comm, settings, {.states = states}); });
    markov::Request request = request_for(comm, settings, instance);
    // The start of Model::explore() gives Solution::value(), but no start to the distribution.
    if (settings.path.empty() && settings.initial.empty()) request.initial.reset();
    if (policy) request.policy = policy_of(*policy, instance, description->action_numbers);
    model = fit_for(comm, model, request);
    std::vector<std::string> warnings;
    markov::Snapshot start = read_start(comm, settings, instance, warnings);
    if (!options.init.empty())
      start.table = {1, part_of(options.init, states, instance.states.range)};
    if (!options.terminal_values.empty()) {
      request.terminal_values = finite_values(
          comm, instance, part_of(options.terminal_values, states, instance.states.range),
          "terminal_values");
    }
    std::shared_ptr<library::StageTables> tables;
    if (options.stage_payoffs) {
      tables = std::make_shared<library::StageTables>(Internals::state(given)->description, model,
                                                      request.problem, options.stage_payoffs);
      request.stage_payoffs = [&](std::int64_t stage) { return tables->rows_at(stage, call); };
    }

    problem::Solved solved =
        problem::solve(comm, model, std::move(request), call.hooks<markov::Hooks>(),
                       std::move(start), problem::Keep::solver, options.ranks);
    require_convergence(comm, instance, solved.solution);
    if (tables) {
      solved.request.stage_payoffs = [tables](std::int64_t stage) {
        library::Call later;
        return tables->rows_at(stage, later);
      };
    }
    const std::optional<double> value = library::initial_value(comm, solved);
    return Internals::make<Solution>(std::make_shared<Internals::State<Solution>>(
        description, std::move(solved), std::move(warnings), value));
  });
}

}  // namespace

Solution solve(const Model& model, const SolveOptions& options) {
  return answer(model, std::nullopt, options);
}

Solution evaluate(const Model& model, std::span<const std::int32_t> policy,
                  const SolveOptions& options) {
  return answer(model, policy, options);
}

Solution evaluate(const Model& model, const Controller& policy, const SolveOptions& options) {
  return answer(model, std::nullopt, options, &policy);
}

}  // namespace dist
