#include "jobs/vi/dry_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/machine.hpp"
#include "base/units.hpp"
#include "markov/service/questions.hpp"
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
  std::optional<problem::Model> model;  // if it was read whole
};

Survey survey_model(Comm& comm, const problem::Settings& settings, const RunOptions& run) {
  Survey survey;
  if (settings.generator && !settings.asks_properties() && settings.init.empty() &&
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
    survey.model = load_model(comm, settings, run.seed, {.on_progress = on_exploring}, admit);
    survey.instance = survey.model->instance();
  } catch (const AgreedError&) {
    if (allreduce(comm, is_too_large, Max{}) == 0) throw;
  }
  return survey;
}

std::string source_of(const problem::Settings& settings) {
  return settings.generator ? name_of(*settings.generator) : settings.path;
}

std::string memory_line(const problem::Settings& settings, const Survey& survey, int ranks) {
  const double bytes =
      memory_for_a_rank(settings, survey.instance.size, survey.reading_bytes, ranks);
  std::string size = format_size(std::llround(bytes));
  // The checker also holds a linked copy of the model, and the equations of a property.
  if (settings.asks_properties()) size += " to " + format_size(std::llround(3 * bytes));
  return fmt::format("memory   about {} a rank; this machine has {} free\n", size,
                     format_size(available_memory()));
}

std::string lines_about(const problem::Settings& settings, const problem::Questions& asked) {
  std::string text = fmt::format("model    {}, {} {} of {}\n", source_of(settings),
                                 asked.type == prism::ModelType::mdp ? "an" : "a",
                                 name_of(asked.type), asked.extent);
  if (asked.reading) text += fmt::format("table    {}\n", asked.reading->line());
  for (const std::string& warning : asked.warnings) text += fmt::format("warning  {}\n", warning);
  for (const prism::Property& property : asked.properties) {
    if (property.fault) throw AgreedError(*property.fault);
  }
  for (std::span rest{asked.properties}; !rest.empty();) {
    const std::size_t points = prism::points_of_first(rest);
    text += "goal     " + rest[0].text;
    if (!rest[0].constants.empty()) {
      text +=
          fmt::format(", at {} from {} to {}", counted(static_cast<std::int64_t>(points), "point"),
                      rest[0].constants_text(), rest[points - 1].constants_text());
    }
    text += '\n';
    rest = rest.subspan(points);
  }
  return text;
}

}  // namespace

std::string plan_properties(Comm& comm, const problem::Settings& settings, const RunOptions& run) {
  if (prism::is_prism_file(settings.path))
    return lines_about(settings, *read_questions(comm, settings, run.seed));
  const Survey survey = survey_model(comm, settings, run);
  agree(comm, [&] { markov::check_index_limits(settings.path, survey.instance.size, run.ranks); });
  const std::string text =
      survey.model ? lines_about(settings, *questions_of(comm, settings, *survey.model))
                   : fmt::format("model    {}, about {}; too large to be checked on this machine\n",
                                 source_of(settings), problem::counts_of(survey.instance.size));
  return text + memory_line(settings, survey, run.ranks);
}

std::string plan_vi(Comm& comm, const problem::Settings& settings, const RunOptions& run) {
  const Survey survey = survey_model(comm, settings, run);
  const problem::Instance& instance = survey.instance;
  const bool is_whole = survey.model.has_value();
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
  std::string model = fmt::format("{}, {}{}", source_of(settings), is_whole ? "" : "about ",
                                  problem::counts_of(size));
  if (!is_whole && !settings.generator) model += "; too large to be checked on this machine";
  if (instance.reading) model += "\ntable    " + instance.reading->line();
  for (const std::string& warning : instance.warnings) model += "\nwarning  " + warning;

  return fmt::format("model    {}\ngoal     {}\nsolver   {}, {} exchange, to an error of {}\n{}",
                     model, problem::describe(request, instance.natural), name_of(settings.method),
                     name_of(settings.exchange),
                     settings.absolute_tolerance
                         ? fmt::format("{:g}", *settings.absolute_tolerance)
                         : fmt::format("{:g} of the answer's size", settings.tolerance),
                     memory_line(settings, survey, run.ranks));
}

}  // namespace dist::jobs
