#include "markov/check/multi/multi.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "markov/check/controlled.hpp"
#include "markov/check/multi/front.hpp"
#include "markov/check/multi/mixed_policy.hpp"
#include "markov/solve/types.hpp"

namespace dist::markov {
namespace multi {
namespace {

// Nothing can be said yet.
Answer open_answer(std::span<const Aim> aims, const char* doubt) {
  const auto is_open_reward = [](const Aim& aim) { return !aim.limit && !aim.is_probability(); };
  return {.bounds = {0, std::ranges::any_of(aims, is_open_reward) ? infinity : 1}, .doubt = doubt};
}

class Decision {
 public:
  Decision(const logic::LabelledModel& model, Aims aims, const Tolerance& tolerance,
           SolverContext& context, bool wants_policy)
      : model_(model),
        aims_(std::move(aims)),
        tolerance_(tolerance),
        context_(context),
        wants_policy_(wants_policy),
        flow_(model, aims_, wants_policy) {
    for (std::size_t k = 0; k < aims_.list.size(); ++k) {
      if (!aims_.list[k].limit) asked_.push_back(k);
    }
  }

  Answer run() && {
    if (!flow_.has_policy()) return impossible();
    const auto attempt = [&](Oracle& oracle) { answer_ = answer_by(oracle); };
    const auto in_intervals = [&] {
      context_.margin = context_.tolerance / expected_steps;
      attempt(*interval_oracle(flow_, aims_.list, context_, wants_policy_));
    };
    const auto in_fractions = [&] {
      with_exact_oracle(flow_, aims_.list, context_, wants_policy_, attempt);
    };
    try {
      in_intervals();
      if (!answer_.is_proven() && count_successes()) in_intervals();
      if (!answer_.is_proven()) in_fractions();
    } catch (const AgreedError& error) {
      // A cap that the user has lowered limits all work.
      if (error.status() != ExitStatus::not_converged ||
          context_.max_sweeps < Options{}.max_iterations)
        throw;
      in_fractions();
      if (!answer_.is_proven()) throw;
    }
    if (wants_policy_ && answer_.value && !mixture_.columns.empty()) {
      answer_.controller = policy_of(model_.graph, flow_, aims_.list, mixture_, *answer_.value,
                                     tolerance_, context_);
      if (!answer_.controller) answer_.doubt = "that the policy earns the answer";
    }
    return std::move(answer_);
  }

 private:
  Answer impossible() const {
    if (asked_.empty()) return {exactly(0), 0};
    return {.bounds = {NAN, NAN}, .is_infeasible = true};
  }

  // A greatest probability that is small has no digits left in its failures.
  bool count_successes() {
    bool has_changed = false;
    for (const std::size_t k : asked_) {
      Aim& aim = aims_.list[k];
      if (aim.is_probability() && aim.maximize()) has_changed = aim.is_gain = true;
    }
    return has_changed;
  }

  Answer answer_by(Oracle& oracle) {
    Generation generation(oracle, aims_.list);
    Columns columns;
    const Generation::Limits limits = generation.meet_limits(columns, mixture_);
    if (limits != Generation::Limits::met) mixture_ = {};
    if (limits == Generation::Limits::impossible) return impossible();
    if (limits == Generation::Limits::undecided)
      return open_answer(aims_.list, "whether a policy meets the thresholds");
    if (asked_.empty()) return {exactly(1), 1};
    return asked_.size() == 1 ? best_value(generation, columns) : front(generation, columns);
  }

  double value_of(std::size_t aim, double cost) const {
    return (aims_.list[aim].maximize() ? -cost : cost) + 0.0;
  }

  // Some of the tolerance is left for a value with few digits, and half for a policy.
  Answer best_value(Generation& generation, Columns& columns) {
    const auto bounds_of = [&](const Generation::Optimum& found) {
      return hull(exactly(value_of(asked_[0], logic::bounds_around(found.lower).low)),
                  exactly(value_of(asked_[0], logic::bounds_around(found.upper).high)));
    };
    Figures weights(aims_.list.size());
    weights[asked_[0]] = 1;
    Generation::Optimum best =
        generation.minimise(weights, columns, [&](const Generation::Optimum& found) {
          const Bounds bounds = bounds_of(found);
          return (wants_policy_ ? 2 : 1.3) * bounds.width() <= tolerance_.widest(bounds.low);
        });
    mixture_ = std::ranges::any_of(aims_.list, &Aim::is_strict)
                   ? inside_strict_limits(std::move(best.mixture),
                                          tolerance_.widest(bounds_of(best).low) / 16)
                   : std::move(best.mixture);
    Answer answer{bounds_of(best)};
    const double value = representative(answer.bounds);
    const double error = std::max(answer.bounds.high - value, value - answer.bounds.low);
    if (2 * error <= tolerance_.widest(value)) answer.value = value;
    return answer;
  }

  // The best value may lie on a strict limit. A little of mixture_, which is inside them all, moves
  // it off there, for a cost of at most `loss`.
  Mixture inside_strict_limits(Mixture best, double loss) const {
    const mpq_class worse = mixture_.cost(asked_[0]) - best.cost(asked_[0]);
    // With no loss to spare, the policy's proof will fail.
    const mpq_class share = worse > 2 * loss && loss > 0 ? mpq_class(loss / worse) : mpq_class(0.5);
    for (mpq_class& own : best.shares) own *= 1 - share;
    best.columns.insert(best.columns.end(), mixture_.columns.begin(), mixture_.columns.end());
    for (const mpq_class& own : mixture_.shares) best.shares.emplace_back(share * own);
    return best;
  }

  Answer front(Generation& generation, const Columns& columns) const {
    Answer answer{
        .bounds = {NAN, NAN},
        .front = find_front(generation, aims_.list, {asked_[0], asked_[1]}, columns, tolerance_)};
    if (answer.front.empty()) return open_answer(aims_.list, "the front to this tolerance");
    for (Point& corner : answer.front)
      corner = {value_of(asked_[0], corner[0]), value_of(asked_[1], corner[1])};
    std::ranges::sort(answer.front);
    return answer;
  }

  const logic::LabelledModel& model_;
  Aims aims_;
  const Tolerance& tolerance_;
  SolverContext& context_;
  bool wants_policy_;
  Flow flow_;
  std::vector<std::size_t> asked_;  // the aims without a limit
  Answer answer_;
  Mixture mixture_;  // that earns the answer
};

void require_answerable(const logic::LabelledModel& model, const logic::Expr& property) {
  const std::int64_t starts =
      allreduce(model.graph.comm(), std::int64_t{std::ranges::count(model.initial, true)}, Sum{});
  if (starts != 1) {
    throw AgreedError(InputError(
        property.at.text(),
        fmt::format("multi needs one initial state, and there are {}", format_count(starts)),
        "keep one, or let a first step choose among them"));
  }
  for (const logic::ExprPtr& objective : property.operands)
    require_actions(model, {.query = *objective->query, .is_for_initial_states = true});
}

// The flow has only the policies under which the minimised rewards are finite. If none of those
// meets the limits, another may.
Answer decide(const logic::LabelledModel& model, Aims aims, const Tolerance& tolerance,
              SolverContext& context, bool wants_policy) {
  Answer answer = Decision(model, aims, tolerance, context, wants_policy).run();
  const auto is_least_reward = [](const Aim& aim) {
    return !aim.limit && !aim.is_probability() && !aim.maximize();
  };
  if (!answer.is_infeasible || std::ranges::none_of(aims.list, is_least_reward)) return answer;
  const logic::Position& at = std::ranges::find_if(aims.list, is_least_reward)->expr->at;
  const auto asked = std::erase_if(aims.list, [](const Aim& aim) { return !aim.limit; });
  Answer met = aims.list.empty()
                   ? Answer{exactly(1), 1}
                   : Decision(model, std::move(aims), tolerance, context, wants_policy).run();
  if (met.value == 0) return answer;
  if (!met.value) return {.bounds = {0, infinity}, .doubt = met.doubt};
  if (asked > 1) {
    throw AgreedError(InputError(
        at.text(), "there is no front: no policy that meets the thresholds has finite rewards",
        "bound the steps, as in R [ C<=100 ], or add to the target the states where a run fails"));
  }
  met.value = infinity;
  met.bounds = exactly(infinity);
  return met;
}

// Only the start has the answer as its value. Without a policy, it is alone, and has no action.
void add_values(const logic::LabelledModel& model, const Tolerance& tolerance, Answer& answer) {
  const Block& graph = model.graph;
  if (!answer.controller) {
    answer.controller.emplace();
    for (const Index state : graph.all_states()) {
      if (model.initial[state])
        answer.controller->moves.push_back({.state = state, .row = Product::no_row});
    }
  }
  answer.controller->sort();
  answer.values.assign(graph.states(), NAN);
  for (Controller::Move& move : answer.controller->moves) {
    const double middle = move.value.middle();
    const bool is_start = move.memory == 0 && model.initial[move.state];
    move.value = exactly(is_start ? answer.value.value_or(NAN)
                         : move.value.width() <= tolerance.widest(middle) ? middle
                                                                          : NAN);
    if (move.memory == 0) answer.values[move.state] = move.value.low;
  }
}

}  // namespace
}  // namespace multi

bool is_front(const logic::Expr& property) {
  const auto asks = [](const logic::ExprPtr& objective) { return !objective->query->relation; };
  return property.op == logic::Op::multi && std::ranges::count_if(property.operands, asks) > 1;
}

Answer check_multi(const logic::LabelledModel& model, const logic::Expr& property,
                   const Tolerance& tolerance, SolverContext& context, bool wants_policy) {
  multi::require_answerable(model, property);
  const WithoutProgress other_states(context);
  std::optional<multi::Aims> aims = multi::aims_of(model, property, tolerance, context);
  Answer answer = aims ? multi::decide(model, std::move(*aims), tolerance, context, wants_policy)
                       : Answer{.bounds = {0, property.type == logic::Type::boolean ? 1 : infinity},
                                .doubt = "where the objectives' conditions hold"};
  if (wants_policy) multi::add_values(model, tolerance, answer);
  return answer;
}

}  // namespace dist::markov
