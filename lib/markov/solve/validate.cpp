#include "markov/solve/validate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "parallel/collective/agree.hpp"
#include "parallel/collective/broadcast.hpp"
#include "parallel/collective/scan.hpp"

namespace dist::markov {
namespace {

void require(bool holds, std::string_view where, std::string_view cause) {
  if (!holds) throw InputError(where, cause, "");
}

bool all_finite(std::span<const double> numbers) {
  return std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); });
}

// Whether they start at 0, end at `last`, and rise at every step.
bool are_offsets(std::span<const Index> offsets, std::size_t last) {
  return !offsets.empty() && offsets.front() == 0 && std::cmp_equal(offsets.back(), last) &&
         std::ranges::adjacent_find(offsets, std::greater_equal{}) == offsets.end();
}

void check_arrays(const Model& model) {
  const Index distributions = static_cast<Index>(model.first_transition.size()) - 1;
  const auto is_distribution = [&](Index d) { return 0 <= d && d < distributions; };
  require(are_offsets(model.first_row, model.payoff.size()), "model", "a state has no action");
  require(are_offsets(model.first_transition, model.probability.size()), "model",
          "an action has no transition");
  require(model.action.size() == model.payoff.size() && std::ssize(model.payoff) == model.rows() &&
              model.next_state.size() == model.probability.size() &&
              std::ranges::all_of(model.distribution, is_distribution),
          "model", "its arrays differ in length");
  require(all_finite(model.payoff), "model", "a payoff is not finite");

  for (Index d = 0; d < distributions; ++d) {
    const Indices row{model.first_transition[d], model.first_transition[d + 1]};
    Index last = -1;
    double sum = 0;
    for (const Index k : row) {
      require(last < model.next_state[k] && model.next_state[k] < model.total_states, "model",
              "a row's next states are out of range or out of order");
      require(model.probability[k] > 0, "model", "a probability is not positive");
      last = model.next_state[k];
      sum += model.probability[k];
    }
    require(std::abs(sum - 1) <= (row.size() + 1) * std::numeric_limits<double>::epsilon(), "model",
            "a row's probabilities do not sum to 1");
  }
}

}  // namespace

void validate_model(Comm& comm, const Model& model) {
  const std::int64_t own = std::max(model.states(), 0);
  const std::int64_t before = exscan(comm, own, Sum{}, 0);
  const std::int64_t all = broadcast(comm, before + own, comm.size() - 1);
  agree(comm, [&] {
    if (!model.is_validated) check_arrays(model);
    require(model.first_state == before && model.total_states == all, "model",
            "the ranks' blocks do not make up its states in rank order");
    require(all > 0, "model", "it has no states");
  });
}

void validate_payoffs(Comm& comm, const Model& model, std::span<const double> payoffs) {
  agree(comm, [&] {
    if (std::ssize(payoffs) != model.rows()) {
      require(false, "payoffs",
              fmt::format("there are {}, and the model has {} rows", payoffs.size(), model.rows()));
    }
    require(all_finite(payoffs), "payoffs", "one is not finite");
  });
}

void validate_request(Comm& comm, const Model& model, const Problem& problem,
                      const Options& options, const Snapshot& start) {
  const auto number = [](auto value) { return static_cast<double>(value); };
  const std::array mine{number(problem.objective),
                        number(problem.criterion),
                        problem.discount,
                        number(problem.horizon),
                        problem.temperature,
                        number(options.method),
                        options.tolerance,
                        options.absolute_tolerance.value_or(0),
                        number(options.max_iterations),
                        number(options.comm_period.value_or(1)),
                        number(options.exchange),
                        number(start.iterations),
                        number(start.table.stages)};
  const auto first = broadcast(comm, mine);
  agree(comm, [&] {
    const bool is_finite = problem.criterion == Criterion::finite;
    if (problem.criterion == Criterion::discounted) {
      require(0 <= problem.discount && problem.discount < 1, "discount",
              "the discounted criterion needs one of at least 0, and below 1");
    } else if (is_finite) {
      require(0 <= problem.discount && problem.discount <= 1, "discount", "it must be from 0 to 1");
      require(problem.horizon > 0, "horizon", "the finite criterion needs one of at least 1");
    } else {
      require(problem.discount == 1, "discount", "the total and average criteria do not discount");
    }
    require(options.tolerance > 0 && std::isfinite(options.tolerance), "tolerance",
            "it must be a number above 0");
    require(options.absolute_tolerance.value_or(1) > 0, "absolute_tolerance", "it must be above 0");
    require(options.max_iterations > 0, "max_iterations", "it must be at least 1");
    require(options.comm_period.value_or(1) > 0, "comm_period", "it must be at least 1");
    require(mine == first, "options", "they differ from rank to rank");

    const Table& table = start.table;
    require(table.stages >= 0 && std::ssize(table.values) == table.stages * model.states(), "init",
            "it must have one value for each state");
    if (is_finite && start.iterations > 0) {
      require(table.actions.size() == table.values.size() && table.stages <= problem.horizon,
              "init", "it is no checkpoint of this horizon");
    } else {
      require(all_finite(table.values), "init", "a value is not finite");
    }
  });
}

}  // namespace dist::markov
