#include "markov/service/exploration.hpp"

#include "markov/check/partial.hpp"
#include "markov/explore/sorted.hpp"

namespace dist::problem {
namespace {

struct StartOver {};
struct Settled {};

constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();

}  // namespace

Exploration::Exploration(Comm& comm, const Settings& settings, const prism::Program& program,
                         std::span<const prism::Property> properties, const markov::Hooks& hooks)
    : comm_(comm),
      settings_(settings),
      program_(program),
      properties_(properties),
      options_{.keep_actions = settings.needs_states_and_actions(),
               .on_progress = hooks.on_progress,
               .poll = hooks.poll,
               .least_shared = markov::Thresholds::usual().least_shared_states},
      successors_(program,
                  {.rewards = prism::rewards_needed(properties),
                   .keep_reward_faults = prism::points_of_first(properties) < properties.size(),
                   .stop = settings.needs_states_and_actions() ? nullptr
                                                               : prism::settled_states(properties),
                   .number_actions = settings.needs_states_and_actions(),
                   .poll = hooks.poll}) {}

logic::LabelledModel Exploration::build() {
  markov::ExploreOptions options = options_;
  if (settings_.reduce && !settings_.needs_states_and_actions()) {
    options.first_pause = markov::Thresholds::usual().least_reduced_work;
    options.on_pause = [this](std::int64_t work) { return review(work); };
  }
  while (true) {
    try {
      markov::Space space = markov::explore(comm_, successors_, options);
      // A chain in continuous time is mostly one component, which takes many sweeps. Those gain
      // from the short seams between sorted blocks, and so do the layers of a reward bound.
      const bool is_shared = space.group->sum(space.graph.states() > 0 ? 1 : 0) > 1;
      const bool has_layers = prism::find_query(properties_, [](const logic::Query& query) {
                                return !query.reward_bounds.empty();
                              }) != nullptr;
      if (!(program_.has_rates() || has_layers) || !is_shared) return model_of(std::move(space));
      return model_of(in_sorted_order(comm_, std::move(space)));
    } catch (const StartOver&) {
      successors_.start_over();
    } catch (const Settled&) {
      return std::move(*of_a_part_);
    }
  }
}

logic::LabelledModel Exploration::model_of(markov::Space space) {
  space_.emplace(std::move(space));
  return origin_.emplace(program_, successors_, *space_).model_for(properties_);
}

std::int64_t Exploration::review(std::int64_t work) {
  constexpr std::size_t most_properties = 16;
  constexpr std::int64_t growth = 4;
  if (!std::exchange(has_sought_reduction_, true)) {
    const auto suits = [](const prism::Property& one) { return markov::suits_a_part(*one.expr); };
    if (properties_.size() <= most_properties && std::ranges::all_of(properties_, suits)) {
      parts_.reserve(2);
      parts_.push_back({{successors_, false}, false});
      // One policy is enough where it is sure to win.
      if (program_.type == prism::ModelType::mdp) parts_.push_back({{successors_, true}, true});
    }
    if (agree(comm_, [&] { return successors_.reduce_for(properties_); })) throw StartOver();
  }
  const std::int64_t transitions = work / markov::Thresholds::usual().work_a_partial_transition;
  const prism::Successors::Deadlocks so_far = successors_.deadlocks();
  for (Part& part : parts_) {
    if (!part.is_hopeless && settles_all(part, transitions)) throw Settled();
  }
  successors_.restore(so_far);
  return std::ranges::all_of(parts_, &Part::is_hopeless) ? never : growth * work;
}

bool Exploration::settles_all(Part& part, std::int64_t transitions) {
  // From this size on, a part must halve its gap each time.
  constexpr std::int64_t on_trial = 1 << 15, most_sweeps = 1000;
  part.is_hopeless = !agree(comm_, [&] { return part.system.grow_to(transitions); });
  if (part.system.states() == 0) return false;
  successors_.start_over();
  markov::ExploreOptions options = options_;
  options.on_progress = [](std::int64_t) {};
  logic::LabelledModel& model =
      of_a_part_.emplace(model_of(markov::explore(comm_, part.system, options)));
  model.exact = nullptr;
  model.has_first_choices_only = part.has_first_choices_only;
  model.labels[logic::LabelledModel::unexplored_label] =
      model.states_where([&](Index state) { return !part.system.contains(model.state(state)); });

  double gap = 0;
  try {
    markov::SolverContext context = context_for(model, markov::Thresholds::usual(),
                                                std::min(settings_.max_iterations, most_sweeps));
    for (const prism::Property& property : properties_) {
      const auto check = [&] {
        return check_in_part(comm_, model, *property.expr,
                             {settings_.tolerance, settings_.absolute_tolerance}, context);
      };
      const markov::Answer answer = comm_.size() == 1 ? agree(comm_, check) : check();
      if (!answer.value) gap = std::max(gap, answer.bounds.width());
    }
  } catch (const AgreedError& error) {
    if (error.status() != ExitStatus::not_converged && error.status() != ExitStatus::bad_input)
      throw;
    gap = infinity;
    part.is_hopeless = true;
  }
  part.is_hopeless |= transitions >= on_trial && gap > part.gap / 2;
  part.gap = gap;
  return gap == 0;
}

}  // namespace dist::problem
