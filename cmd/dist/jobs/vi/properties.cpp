#include "jobs/vi/properties.hpp"

#include <fmt/core.h>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "jobs/tables.hpp"
#include "jobs/vi/answers.hpp"
#include "jobs/vi/monitor.hpp"
#include "jobs/vi/snapshots.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::jobs {
namespace {

constexpr const char* table_file = "properties.csv";

class PropertyRun {
 public:
  PropertyRun(Comm& comm, Context& context, const problem::Settings& settings)
      : comm_(comm),
        context_(context),
        settings_(settings),
        properties_(comm, settings, context.options().seed, loading_hooks(context, comm.size())) {}

  Outcome run() && {
    if (const auto& checkpoint = context_.checkpoint()) {
      agree(comm_, [&] {
        properties_.resume(checkpoint->read<double>("answers"),
                           read_unfinished(comm_, *checkpoint));
      });
    }
    try {
      properties_.build();
      const problem::Questions& questions = properties_.questions();
      if (questions.reading) record_reading(context_, *questions.reading);
      for (const std::string& warning : questions.warnings) context_.warn(warning);
      const markov::Block& graph = properties_.model().graph;
      context_.log(fmt::format("this rank holds {} states and {} transitions", graph.states(),
                               graph.transitions()));
      context_.begin(Phase::work);
    } catch (const AgreedError& error) {
      if (error.status() != ExitStatus::interrupted || answered() == 0) throw;
      return {ExitStatus::interrupted,
              record::Value::object({{"properties", answers_list(properties_)}})};
    }
    Outcome outcome = answer_all();
    if (outcome.status != ExitStatus::done) save();

    context_.begin(Phase::write);
    const auto phase = comm_.phase(Profile::Phase::write);
    const bool has_nothing = outcome.status == ExitStatus::interrupted && answered() == 0;
    describe(outcome, has_nothing ? std::vector<std::string>{} : write());
    return outcome;
  }

 private:
  std::size_t answered() const { return properties_.answers().size(); }
  const std::vector<prism::Property>& asked() const { return properties_.questions().properties; }

  Outcome answer_all() {
    const auto show = [&](std::int64_t sweeps) {
      context_.progress(fmt::format("property {} of {}, {}", answered() + 1, asked().size(),
                                    counted(sweeps, "sweep")));
    };
    try {
      properties_.answer({.poll = [&] { return context_.poll(); },
                          .save = [&](const markov::Snapshot&) { save(); },
                          .on_progress = show},
                         [&] { record_answer(); });
    } catch (const AgreedError& error) {
      if (error.status() == ExitStatus::interrupted) return {error.status()};
      // Whatever ends a later property, the answers before it are kept.
      const bool is_refusal = error.status() != ExitStatus::not_converged;
      if (is_refusal && (answered() == 0 || properties_.is_finished())) throw;
      return {.status = error.status(), .reason = asked()[answered()].name + ": " + error.what()};
    }
    const std::string reason = properties_.shortfall();
    return {.status = reason.empty() ? ExitStatus::done : ExitStatus::not_converged,
            .reason = reason};
  }

  void record_answer() {
    context_.event("property",
                   {{"name", asked()[answered() - 1].name}, {"sweeps", properties_.sweeps()}});
    // The next may take hours, and the run be killed meanwhile.
    if (!properties_.is_finished()) write_table();
    if (allreduce(comm_, int{context_.poll() == Demand::checkpoint}, Max{}) != 0) save();
  }

  void save() {
    const auto figures = comm_.rank() == 0 ? properties_.snapshot() : std::vector<double>();
    record::CheckpointData data;
    data.add("answers", figures);
    add_unfinished(comm_, data, properties_.unfinished());
    context_.save_checkpoint(data);
  }

  void write_table() {
    on_first_rank(comm_,
                  [&] { write_atomically(context_.path(table_file), answers_table(properties_)); });
  }

  std::vector<std::string> write() {
    write_table();
    if (!settings_.writes_solution() || answered() == 0) return {table_file};
    const auto [states, action_names, values, actions] = properties_.state_values();
    std::vector<std::string> files =
        write_solution(comm_, context_.options().out, {states, action_names, 0, values, actions},
                       settings_.format);
    files.insert(files.begin(), table_file);
    return files;
  }

  void describe(Outcome& outcome, const std::vector<std::string>& files) {
    const markov::ModelSize& whole = properties_.model().whole;
    const auto total = [&](std::int64_t mine) { return allreduce(comm_, mine, Sum{}); };
    outcome.result = record::Value::object({{"states", whole.states},
                                            {"transitions", whole.transitions},
                                            {"choices", whole.rows},
                                            {"deadlocks", total(properties_.questions().deadlocks)},
                                            {"iterations", total(properties_.sweeps())},
                                            {"properties", answers_list(properties_)}});
    if (files.empty()) return;
    outcome.text = fmt::format(
        "model    {}, {}, {}\n{}\nerror    each exact value lies within its ± (proven)\nwritten  "
        "{}\n",
        name_of(properties_.questions().type), counted(whole.states, "state"),
        counted(whole.transitions, "transition"), answers_text(properties_), joined(files, ", "));
  }

  Comm& comm_;
  Context& context_;
  const problem::Settings& settings_;
  problem::Properties properties_;
};

}  // namespace

Outcome answer_properties(Comm& comm, Context& context, const problem::Settings& settings) {
  return PropertyRun(comm, context, settings).run();
}

}  // namespace dist::jobs
