#include <fmt/core.h>

#include "base/units.hpp"
#include "library/keys.hpp"
#include "library/solution.hpp"
#include "library/solve_supervisor.hpp"
#include "library/solver_run.hpp"
#include "markov/service/request.hpp"
#include "parallel/collective/agree.hpp"

namespace dist {
namespace {

using HeldModel = Internals::State<Model>;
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
  if (policy) {
    require(!policy->empty() && std::ssize(*policy) % model.states() == 0, "policy", policy->size(),
            options.policy_file);
  }
}

library::Keys keys_of(const SolveOptions& options) {
  library::Keys keys;
  keys.set("model.objective", options.objective);
  keys.set("model.criterion", options.criterion);
  keys.set("model.discount", options.discount);
  keys.set("model.discount_rate", options.discount_rate);
  keys.set("model.horizon", options.horizon);
  keys.set("model.temperature", options.temperature);
  keys.set("model.initial", options.initial);
  keys.set("model.terminal", options.terminal);
  keys.set("model.goal", options.goal);
  keys.set("solver.method", options.method);
  keys.set("solver.tolerance", options.tolerance);
  keys.set("solver.absolute_tolerance", options.absolute_tolerance);
  keys.set("solver.max_iterations", options.max_iterations);
  keys.set("solver.comm_period", options.comm_period);
  keys.set("solver.exchange", options.exchange);
  return keys;
}

// Collective. A rank's files may be its own copies, so only their presence counts.
void require_same_options(Comm& comm, const SolveOptions& options, PolicyArray policy) {
  if (comm.size() == 1) return;
  library::require_same(comm, "the options",
                        fmt::format("{}{} {} {} {}", keys_of(options).text(), options.init.empty(),
                                    options.init_file.empty(), options.policy_file.empty(),
                                    policy ? policy->size() : 0));
}

problem::Settings settings_of(const SolveOptions& options, bool has_policy) {
  // Declaring the keys takes longer than solving a small model.
  thread_local problem::Settings settings;
  thread_local config::Schema schema;
  if (schema.options().empty()) settings.declare(schema);
  settings = {};
  schema.assign(keys_of(options).given);
  // The checks ask only whether these two are set.
  settings.init = options.init.empty() ? options.init_file : "given";
  settings.policy = has_policy ? "given" : options.policy_file;
  settings.check_problem(schema);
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

analysis::GivenPolicy policy_of(std::span<const std::int32_t> all, const HeldModel& model) {
  const problem::Instance& instance = model.instance();
  const library::ActionNumbers& numbers = model.description().action_numbers;
  const std::int64_t states = instance.states.total_states;
  analysis::GivenPolicy policy = given_policy(instance, part_of(all, states, instance.states.range),
                                              std::ssize(all) / states, "");
  if (numbers.size() == 0) return policy;
  for (mdp::Index& action : policy.actions) action = numbers.position_of(action);
  policy.locate = [&numbers, by_position = policy.locate](mdp::Index state,
                                                          std::optional<mdp::Index> action) {
    mdp::FaultSite site = by_position(state, action);
    site.action = std::to_string(numbers.number_of(action.value_or(0)));
    return site;
  };
  return policy;
}

// Collective.
vi::Snapshot starting_point(Comm& comm, const formats::StateBlock& states,
                            const SolveOptions& options, std::vector<std::string>& warnings) {
  if (options.supervisor != nullptr) {
    if (auto checkpoint = options.supervisor->resume(states.range)) return std::move(*checkpoint);
  }
  if (!options.init.empty())
    return {.table = {1, part_of(options.init, states.total_states, states.range)}};
  if (options.init_file.empty()) return {};
  formats::EarlierValues earlier = read_values(comm, options.init_file, states);
  if (earlier.missing > 0) {
    warnings.push_back(fmt::format("{} lacks {} of the states; they start from 0",
                                   options.init_file, format_count(earlier.missing)));
    if (options.supervisor != nullptr) options.supervisor->warn(warnings.back());
  }
  return {.table = {1, std::move(earlier.values)}};
}

library::Keep keep_for(const SolveSupervisor* supervisor) {
  if (supervisor == nullptr) return library::Keep::solver;
  return supervisor->needs_model_afterwards() ? library::Keep::rows : library::Keep::nothing;
}

// Collective.
void require_convergence(Comm& comm, const problem::Instance& instance,
                         const vi::Solution& solution) {
  if (solution.stop == vi::Stop::converged) return;
  if (solution.stop == vi::Stop::interrupted) throw library::interruption();
  std::string reason = explain_shortfall(comm, instance, solution);
  if (solution.stop == vi::Stop::iteration_cap) {  // which the command would resume
    reason = reason.substr(0, reason.find('\n')) + "\n  fix: raise max_iterations or tolerance";
  }
  throw NotConverged(reason);
}

Solution answer(const Model& given, PolicyArray policy, const SolveOptions& options) {
  const Communicator& communicator = Internals::state(given)->dynamics->communicator;
  const library::Description& description = Internals::state(given)->description();
  library::Call call(options.should_stop);
  return call.run([&] {
    library::Ranks ranks(communicator);
    Comm& comm = ranks.comm();
    problem::Settings settings = agree(comm, [&] {
      library::check_threads(options.ranks, communicator);
      check_arrays(given, policy, options);
      if (!description.goal.empty() && options.goal != description.goal) {
        throw InputError("model.goal", "the model was read with another goal", "read it again");
      }
      return settings_of(options, policy.has_value());
    });
    require_same_options(comm, options, policy);
    settings.path = description.path;
    const Model model = settings.terminal.empty()
                            ? given
                            : library::with_terminal_states(comm, given, settings.terminal);
    const HeldModel& held = *Internals::state(model);
    // The command has checked this before it loaded the model.
    if (options.supervisor == nullptr && settings.horizon.value_or(0) * model.states() > 1 << 24) {
      agree(comm, [&] { admit_if_it_fits(comm, settings)({.states = model.states()}, 0); });
    }
    analysis::Request request = request_for(comm, settings, held.instance());
    if (policy) request.policy = policy_of(*policy, held);
    std::vector<std::string> warnings;
    vi::Snapshot start = starting_point(comm, held.instance().states, options, warnings);

    SolveSupervisor* const supervisor = options.supervisor;
    const vi::Hooks hooks = supervisor != nullptr ? supervisor->begin()
                                                  : vi::Hooks{.poll = [&] { return call.poll(); }};
    const library::SolverRun run{held, request, hooks};
    vi::Solution solution = options.ranks > 1
                                ? run.on_threads(options.ranks, start)
                                : run.on_own_ranks(comm, std::move(start), keep_for(supervisor));
    if (supervisor == nullptr) require_convergence(comm, held.instance(), solution);
    return Internals::make<Solution>(std::make_shared<library::Found>(
        model, std::move(request), std::move(solution), std::move(warnings)));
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

}  // namespace dist
