#include "jobs/vi/dry_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/machine.hpp"
#include "base/units.hpp"
#include "markov/service/request.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::jobs {
namespace {

constexpr std::int64_t most_states_explored = 1'000'000;  // of a model in the PRISM language

using problem::memory_for_a_rank;
using problem::name_of;

// What a dry run learns of a model. It reads the model only if that fits here, since the run may be
// meant for a larger machine.
struct Survey {
  problem::Instance instance;
  double reading_bytes = 0;
  bool is_whole = false;
};

Survey survey_model(Comm& comm, const problem::Settings& settings, const RunOptions& run) {
  Survey survey;
  if (settings.generator && settings.init.empty() &&
      settings.policy.empty()) {  // which has no faults to find
    survey.instance.size = markov::estimate_size({*settings.generator, *settings.states, run.seed});
    return survey;
  }
  int is_too_large = 0;
  const auto admit = [&](const markov::ModelSize& whole, double reading_bytes) {
    survey.instance.size = whole;
    survey.reading_bytes = std::max(survey.reading_bytes, reading_bytes);
    is_too_large = memory_for_a_rank(settings, whole, reading_bytes, comm.size()) >
                       static_cast<double>(available_memory(comm.ranks_on_my_node())) ||
                   whole.transitions / comm.size() > max_index;
    if (is_too_large != 0) throw InputError("", "too large to check here", "");
  };
  const auto on_exploring = [&](std::int64_t states) {
    is_too_large = states > most_states_explored ? 1 : 0;
    if (is_too_large != 0) throw InputError("", "too large to check here", "");
  };
  try {
    survey.instance =
        load_model(comm, settings, run.seed, {.on_progress = on_exploring}, admit).instance();
    survey.is_whole = true;
  } catch (const AgreedError&) {
    if (allreduce(comm, is_too_large, Max{}) == 0) throw;
  }
  return survey;
}

}  // namespace

std::string plan_vi(Comm& comm, const problem::Settings& settings, const RunOptions& run) {
  const auto [instance, reading_bytes, is_whole] = survey_model(comm, settings, run);
  const markov::ModelSize& size = instance.size;
  if (size.states == 0) {
    return fmt::format("model    {}, over {} states; only the run explores it all\n", settings.path,
                       format_count(most_states_explored));
  }
  agree(comm, [&] { markov::check_index_limits(settings.path, size, run.ranks); });
  if (is_whole && !settings.init.empty()) read_values(comm, settings.init, instance.states);
  const markov::Request request =
      is_whole ? request_for(comm, settings, instance)
               : markov::Request{.problem = settings.problem(instance.natural)};
  std::string model =
      fmt::format("{}, {}{}", settings.generator ? name_of(*settings.generator) : settings.path,
                  is_whole ? "" : "about ", problem::counts_of(size));
  if (!is_whole && !settings.generator) model += "; too large to be checked on this machine";
  if (instance.reading) model += "\ntable    " + instance.reading->line();
  for (const std::string& warning : instance.warnings) model += "\nwarning  " + warning;

  return fmt::format(
      "model    {}\ngoal     {}\nsolver   {}, {} exchange, to an error of {}\n"
      "memory   about {} a rank; this machine has {} free\n",
      model, problem::describe(request, instance.natural), name_of(settings.method),
      name_of(settings.exchange),
      settings.absolute_tolerance ? fmt::format("{:g}", *settings.absolute_tolerance)
                                  : fmt::format("{:g} of the answer's size", settings.tolerance),
      format_size(std::llround(memory_for_a_rank(settings, size, reading_bytes, run.ranks))),
      format_size(available_memory()));
}

}  // namespace dist::jobs
