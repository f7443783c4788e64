#include "jobs/vi/properties.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "jobs/vi/answers.hpp"
#include "markov/input/prism_file.hpp"
#include "markov/input/solution.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allreduce.hpp"
#include "runner/launch/signals.hpp"

namespace dist::jobs {
namespace {

constexpr const char* table_file = "properties.csv";

struct Asked {
  prism::Model model;
  std::vector<prism::Property> properties;
};

Asked read_questions(Comm& comm, const problem::Settings& settings) {
  return agree(comm, [&] {
    std::optional<prism::Source> file;
    if (!settings.properties.empty()) file = prism::read_source(settings.properties);
    Asked asked{{prism::read_source(settings.path), file, settings.constants}};
    asked.properties = asked.model.properties(settings.property);
    if (settings.writes_solution() && asked.properties.size() > 1) {
      throw InputError(settings.properties,
                       fmt::format("output.solution is for one property, and {} are asked",
                                   asked.properties.size()),
                       "choose one with --property");
    }
    return asked;
  });
}

class PropertyRun {
 public:
  PropertyRun(Comm& comm, Context& context, const problem::Settings& settings)
      : comm_(comm),
        context_(context),
        settings_(settings),
        tolerance_{settings.solver.tolerance, settings.solver.absolute_tolerance},
        asked_(read_questions(comm, settings)),
        rewards_(prism::rewards_needed(asked_.properties)),
        successors_(asked_.model.program(),
                    {.rewards = rewards_,
                     .stop = settings.writes_solution() ? nullptr
                                                        : prism::settled_states(asked_.properties),
                     .number_actions = settings.writes_solution(),
                     .pause = launch::throw_if_stop_requested}) {}

  Outcome run() && {
    restore();
    try {
      together([&] { explore_states(); });
      context_.begin(Phase::work);
    } catch (const AgreedError& error) {
      if (error.status() != ExitStatus::interrupted || answers_.empty()) throw;
      return {ExitStatus::interrupted,
              record::Value::object({{"properties", Answers{asked_.properties, answers_}.list()}})};
    }
    Outcome outcome;
    try {
      together([&] { answer_all(); });
    } catch (const AgreedError& error) {
      // Whatever ends a later property, the answers before it are kept.
      const bool is_refusal =
          error.status() == ExitStatus::bad_input || error.status() == ExitStatus::failed;
      if (is_refusal && (answers_.empty() || answers_.size() == asked_.properties.size())) throw;
      outcome.status = error.status();
      if (outcome.status != ExitStatus::interrupted)
        outcome.reason = asked_.properties[answers_.size()].name + ": " + error.what();
    }
    if (outcome.status == ExitStatus::done) {
      outcome.reason = Answers{asked_.properties, answers_}.shortfall();
      if (!outcome.reason.empty()) outcome.status = ExitStatus::not_converged;
    }
    if (outcome.status != ExitStatus::done) save();

    context_.begin(Phase::write);
    const bool has_nothing = outcome.status == ExitStatus::interrupted && answers_.empty();
    describe(outcome, has_nothing ? std::vector<std::string>{} : write());
    return outcome;
  }

 private:
  // Several ranks agree on a stop inside the step. A single one just throws.
  void together(const std::function<void()>& step) {
    comm_.size() == 1 ? agree(comm_, step) : step();
  }

  void explore_states() {
    const auto watch = [&](std::int64_t states) {
      launch::throw_if_stop_requested();
      show_exploration(context_, comm_.size(), states);
    };
    space_ = explore::explore(comm_, successors_, {settings_.writes_solution(), watch});
    if (const auto warning = formats::deadlock_warning(comm_, successors_)) context_.warn(*warning);
    context_.log(fmt::format("this rank holds {} states and {} transitions", space_.graph.states(),
                             space_.graph.transitions()));
  }

  void answer_all() {
    effort_ = check::effort_for(comm_, space_.graph);
    effort_.max_sweeps = settings_.solver.max_iterations;
    effort_.pause = [&] {
      launch::throw_if_stop_requested();
      context_.progress(fmt::format("property {} of {}, {}", answers_.size() + 1,
                                    asked_.properties.size(), counted(effort_.sweeps, "sweep")));
    };
    const check::Explored model{asked_.model.program(), successors_, space_, rewards_};
    while (answers_.size() < asked_.properties.size()) {
      const prism::Property& property = asked_.properties[answers_.size()];
      answers_.push_back(check_property(comm_, model, *property.expr, tolerance_, effort_,
                                        settings_.writes_solution()));
      context_.event("property", {{"name", property.name}, {"sweeps", effort_.sweeps}});
      // The next may take hours, and the run be killed meanwhile.
      if (answers_.size() < asked_.properties.size()) write_table();
      if (allreduce(comm_, int{context_.poll() == Demand::checkpoint}, Max{}) != 0) save();
    }
  }

  // A checkpoint holds the finished answers. Exploring again costs less than storing the states.
  void save() {
    std::vector<double> figures;
    for (const check::Answer& answer : answers_) {
      if (comm_.rank() == 0)
        figures.insert(figures.end(), {answer.bounds.low, answer.value.value_or(std::nan("")),
                                       answer.bounds.high});
    }
    record::CheckpointData data;
    data.add("answers", figures);
    context_.save_checkpoint(data);
  }

  void restore() {
    if (!context_.checkpoint() || settings_.writes_solution()) return;
    const auto figures =
        agree(comm_, [&] { return context_.checkpoint()->read<double>("answers"); });
    for (std::size_t k = 0; k + 2 < figures.size() && answers_.size() < asked_.properties.size();
         k += 3) {
      const check::Answer answer{{figures[k], figures[k + 2]}, figures[k + 1]};
      const double value = figures[k + 1];
      const bool is_real = asked_.properties[answers_.size()].expr->type == prism::Type::real;
      const double widest =
          is_real && std::isfinite(value) ? tolerance_.widest(std::abs(value)) : 0;
      if (answer.bounds.width() > widest) return;
      answers_.push_back(answer);
    }
  }

  void write_table() {
    on_first_rank(comm_, [&] {
      write_atomically(context_.path(table_file), Answers{asked_.properties, answers_}.table());
    });
  }

  std::vector<std::string> write() {
    write_table();
    std::vector<std::string> files{table_file};
    if (!settings_.writes_solution() || answers_.empty()) return files;

    const check::Answer& answer = answers_[0];
    std::vector<mdp::Index> actions(space_.graph.states(), mdp::no_action);
    std::ranges::transform(answer.policy, actions.begin(),
                           [&](mdp::Index row) { return space_.rows.actions[row]; });
    const explore::SortedStates sorted(comm_, space_);
    const explore::Blocks& blocks = sorted.blocks();
    const formats::StateBlock states{{blocks.first(comm_.rank()), blocks.first(comm_.rank() + 1)},
                                     blocks.total(),
                                     formats::state_names(comm_, asked_.model.program(), sorted)};
    const formats::Names action_names = formats::action_names(comm_, successors_);
    const std::vector<double> values = sorted.to_block<double>(comm_, answer.values);
    actions = sorted.to_block<mdp::Index>(comm_, actions);
    std::ranges::copy(write_solution(comm_, context_.options().out,
                                     {states, action_names, 0, values, actions}, settings_.format),
                      std::back_inserter(files));
    return files;
  }

  void describe(Outcome& outcome, const std::vector<std::string>& files) {
    const Answers answers{asked_.properties, answers_};
    const auto total = [&](std::int64_t mine) { return allreduce(comm_, mine, Sum{}); };
    outcome.result = record::Value::object({{"states", space_.whole.states},
                                            {"transitions", space_.whole.transitions},
                                            {"choices", space_.whole.rows},
                                            {"deadlocks", total(successors_.deadlocks())},
                                            {"iterations", total(effort_.sweeps)},
                                            {"properties", answers.list()}});
    if (files.empty()) return;
    outcome.text = fmt::format(
        "model    {}, {}, {}\n{}\nerror    each exact value lies within its ± (proven)\nwritten  "
        "{}\n",
        asked_.model.program().is_chain ? "dtmc" : "mdp", counted(space_.whole.states, "state"),
        counted(space_.whole.transitions, "transition"), answers.text(), joined(files, ", "));
  }

  Comm& comm_;
  Context& context_;
  const problem::Settings& settings_;
  check::Tolerance tolerance_;
  Asked asked_;
  std::vector<int> rewards_;
  prism::Successors successors_;
  explore::Space space_;
  check::Effort effort_;
  std::vector<check::Answer> answers_;
};

}  // namespace

std::string plan_properties(Comm& comm, const problem::Settings& settings) {
  const Asked asked = read_questions(comm, settings);
  const prism::Program& program = asked.model.program();
  std::string text = fmt::format(
      "model    {}, {} of {} and {}; its size is known only once it is explored\n", settings.path,
      program.is_chain ? "a dtmc" : "an mdp", counted(std::ssize(program.modules), "module"),
      counted(std::ssize(program.variables), "variable"));
  for (const prism::Property& property : asked.properties)
    text += fmt::format("goal     {}\n", property.text);
  return text;
}

Outcome answer_properties(Comm& comm, Context& context, const problem::Settings& settings) {
  return PropertyRun(comm, context, settings).run();
}

void show_exploration(Context& context, int ranks, std::int64_t own_states) {
  context.progress(fmt::format("exploring: {}{} states", ranks > 1 ? "about " : "",
                               format_count(own_states * ranks)));
}

}  // namespace dist::jobs
