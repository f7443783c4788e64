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
constexpr double least_table_pause_seconds = 0.1;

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
      if (error.status() != ExitStatus::interrupted || has_nothing_listed()) throw;
      return {ExitStatus::interrupted,
              record::Value::object({{"properties", answers_list(properties_)}})};
    }
    Outcome outcome = answer_all();
    if (outcome.status != ExitStatus::done) save();

    context_.begin(Phase::write);
    const auto phase = comm_.phase(Profile::Phase::write);
    const bool has_nothing = outcome.status == ExitStatus::interrupted && has_nothing_listed();
    describe(outcome, has_nothing ? std::vector<std::string>{} : write());
    return outcome;
  }

 private:
  bool has_nothing_listed() const { return answers_listed(properties_) == 0; }
  const std::vector<prism::Property>& asked() const { return properties_.questions().properties; }

  Outcome answer_all() {
    const auto show = [&](std::int64_t sweeps) {
      context_.progress(fmt::format("property {} of {}, {}", properties_.current() + 1,
                                    asked().size(), counted(sweeps, "sweep")));
      refresh_table();
    };
    try {
      properties_.answer({.poll = [&] { return context_.poll(); },
                          .save = [&](const markov::Snapshot&) { save(); },
                          .on_progress = show},
                         [&] { record_answer(); });
    } catch (const AgreedError& error) {
      if (error.status() == ExitStatus::interrupted) return {error.status()};
      // Whatever ends a later property, the answers before it are kept.
      if (has_nothing_listed() || properties_.is_finished()) throw;
      return {.status = error.status(),
              .reason = asked()[properties_.current()].name + ": " + error.what()};
    }
    const std::optional<Error> failure = properties_.failure();
    return failure ? Outcome{.status = failure->status(), .reason = failure->what()} : Outcome{};
  }

  void record_answer() {
    const std::span rest = std::span{asked()}.subspan(properties_.current());
    const bool ends_its_curve = rest.size() == 1 || prism::points_of_first(rest.first(2)) == 1;
    if (ends_its_curve)
      context_.event("property", {{"name", rest[0].name}, {"sweeps", properties_.sweeps()}});
    is_table_stale_ = true;
    if (!properties_.is_finished()) refresh_table();
    if (allreduce(comm_, int{context_.poll() == Demand::checkpoint}, Max{}) != 0) save();
  }

  // The next answer may take hours, and the run be killed meanwhile. Or it may take microseconds,
  // so writing gets only a small share of the time.
  void refresh_table() {
    if (comm_.rank() != 0 || !is_table_stale_ || since_table_.seconds() < table_pause_seconds_)
      return;
    const Stopwatch writing;
    is_table_stale_ = false;
    try {
      write_table();
    } catch (const RunError& error) {
      context_.log(error.what());  // the other ranks are at work; the last write fails the run
    }
    table_pause_seconds_ = std::max(least_table_pause_seconds, 20 * writing.seconds());
    since_table_.restart();
  }

  void save() {
    const auto figures = comm_.rank() == 0 ? properties_.snapshot() : std::vector<double>();
    record::CheckpointData data;
    data.add("answers", figures);
    add_unfinished(comm_, data, properties_.unfinished());
    context_.save_checkpoint(data);
  }

  void write_table() const {
    write_atomically(context_.path(table_file), answers_table(properties_));
  }

  std::vector<std::string> write() {
    on_first_rank(comm_, [&] { write_table(); });
    evidence_ = write_evidence(comm_, context_.options().out, properties_);
    std::vector<std::string> files{table_file};
    std::ranges::copy(evidence_.files, std::back_inserter(files));
    if (!settings_.writes_solution() || !properties_.is_answered(0)) return files;
    const problem::SolutionOrder& order = properties_.order();
    std::ranges::copy(write_policy(comm_, context_.options().out, order.states, order.action_names,
                                   properties_.solution(), settings_.format),
                      std::back_inserter(files));
    return files;
  }

  void describe(Outcome& outcome, const std::vector<std::string>& files) {
    const markov::ModelSize& whole = properties_.size();
    const auto total = [&](std::int64_t mine) { return allreduce(comm_, mine, Sum{}); };
    outcome.result =
        record::Value::object({{"states", whole.states},
                               {"transitions", whole.transitions},
                               {"choices", whole.rows},
                               {"deadlocks", total(properties_.questions().deadlocks)},
                               {"iterations", allreduce(comm_, properties_.sweeps(), Max{})},
                               {"properties", answers_list(properties_)}});
    if (files.empty()) return;
    outcome.text = fmt::format(
        "model    {}, {}, {}\n{}\nerror    each exact value lies within its ± (proven)\nwritten  "
        "{}\n",
        name_of(properties_.questions().type), counted(whole.states, "state"),
        counted(whole.transitions, "transition"), answers_text(properties_, evidence_),
        joined(files, ", "));
  }

  Comm& comm_;
  Context& context_;
  const problem::Settings& settings_;
  problem::Properties properties_;
  Evidence evidence_;
  bool is_table_stale_ = false;
  Stopwatch since_table_;
  double table_pause_seconds_ = least_table_pause_seconds;
};

}  // namespace

Outcome answer_properties(Comm& comm, Context& context, const problem::Settings& settings) {
  return PropertyRun(comm, context, settings).run();
}

}  // namespace dist::jobs
