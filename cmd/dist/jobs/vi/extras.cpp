#include "jobs/vi/extras.hpp"

#include <fmt/core.h>

#include <cmath>

#include "formats/text/cells.hpp"
#include "formats/text/numbers.hpp"
#include "parallel/collective/shared_output.hpp"

namespace dist::jobs {
namespace {

using formats::append_number;
using formats::append_text_cell;

// Returns the error bound of the values.
double write_q_values(Comm& comm, const std::string& path, const problem::Solved& found) {
  const markov::Model& block = found.model.block();
  const problem::Instance& instance = found.model.instance();
  const markov::Request& request = found.request;
  const markov::Solution& solution = found.solution;
  markov::QValues q_values = found.q_values(comm);
  const bool has_stages = request.problem.horizon > 0;
  const bool has_shocks = request.problem.temperature > 0;
  SharedOutput::write(comm, path, [&](SharedOutput& output) {
    output.append_once(fmt::format("{}state,action,q{}\n", has_stages ? "stage," : "",
                                   has_shocks ? ",probability" : ""));
    for (std::int64_t stage = 0; stage < solution.table.stages; ++stage) {
      const std::span<const double> q = q_values.at_stage(stage);
      const auto shares = has_shocks ? q_values.choice_probabilities() : std::vector<double>();
      std::string text;
      for (Index state = 0; state < block.states(); ++state) {
        std::string lead = has_stages ? fmt::format("{},", stage) : "";
        append_text_cell(lead, instance.states.names[block.first_state + state]);
        for (const Index row : block.rows_of(state)) {
          text.append(lead) += ',';
          const Index action = block.action[row];
          if (action != markov::no_action) append_text_cell(text, instance.actions[action]);
          append_number(text += ',', q[row] + 0.0);
          if (has_shocks) append_number(text += ',', shares[row]);
          text += '\n';
        }
      }
      output.append(text);
    }
  });
  return q_values.error_bound();
}

void write_distribution(Comm& comm, const std::string& path, const formats::StateBlock& states,
                        std::span<const double> probabilities) {
  std::string text;
  for (Index state = 0; state < states.range.size(); ++state) {
    append_text_cell(text, states.names[states.range.begin + state]);
    append_number(text += ',', probabilities[state]);
    text += '\n';
  }
  SharedOutput::write(comm, path, [&](SharedOutput& output) {
    output.append_once("state,probability\n");
    output.append(text);
  });
}

}  // namespace

void write_extras(Comm& comm, Context& context, const problem::Settings& settings,
                  const problem::Solved& found, Outcome& outcome) {
  if (settings.q_values) {
    const double bound = write_q_values(comm, context.path("q_values.csv"), found);
    outcome.result.set("q_error_bound", bound);
    outcome.text += std::isfinite(bound)
                        ? fmt::format("         q_values.csv, within {} (proven)\n",
                                      problem::shown_bound(bound))
                        : "         q_values.csv\n";
  }
  if (!settings.distribution) return;
  context.progress("finding the long-run distribution");
  const markov::Distribution distribution =
      found.distribution(comm, {.poll = [&] { return context.poll(); }});
  if (distribution.stop == markov::Stop::interrupted) {
    outcome.status = ExitStatus::interrupted;
    return;
  }
  outcome.result.set("distribution_residual", distribution.residual);
  if (distribution.stop == markov::Stop::converged) {
    write_distribution(comm, context.path("distribution.csv"), found.model.instance().states,
                       distribution.probabilities);
    outcome.text += "         distribution.csv\n";
  } else if (outcome.status == ExitStatus::done) {
    outcome.status = ExitStatus::not_converged;
    outcome.reason = problem::explain_shortfall(distribution);
  }
}

}  // namespace dist::jobs
