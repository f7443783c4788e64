#include "runner/run/resume.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "parallel/collective/collective.hpp"
#include "runner/record/claim.hpp"
#include "runner/run/manifest.hpp"
#include "runner/run/submission.hpp"
#include "runner/run/summary.hpp"
#include "runner/run/terminal.hpp"

namespace dist::run {
namespace {

using record::Value;

std::string shown(const Value& value) { return value.is_null() ? "unset" : record::to_json(value); }

// Both sides are compared after Job::check, which may fill in defaults.
void require_submitted_problem(const RunPlan& plan) {
  const std::string job = read_submission(plan.folder())["job"].text();
  if (job != plan.type.name) {
    throw InputError(shown_path(plan.folder()), "was submitted for " + job, "choose another --out");
  }
  const Configuration submitted(plan.type, submitted_experiment(plan.folder(), plan.type).settings);
  submitted.job->check(submitted.schema, plan.options());
  require_same_problem(plan.schema(), settings_of(submitted.schema), plan.folder());
}

void require_same_inputs(const RunPlan& plan, const Value& inputs,
                         const record::RunFolder& earlier) {
  // Those that may be outputs were held against the earlier run when they were sorted. An older
  // manifest does not mark them.
  std::set<std::string> sorted;
  for (const JobFile& file : plan.job().further_inputs()) {
    if (file.role == JobFile::Role::input_or_output) sorted.insert(file.path);
  }
  std::vector<Value> now = inputs.items();
  std::vector<Value> before = earlier.manifest["inputs"].items();
  for (std::vector<Value>* list : {&now, &before}) {
    std::erase_if(*list, [&](const Value& input) {
      const auto option = plan.schema().find(input["key"].text());
      return (option && option->changeable) || input["may_be_output"].boolean() ||
             sorted.contains(input["path"].text());
    });
    std::ranges::stable_sort(*list, {}, [](const Value& input) { return input["name"].text(); });
  }
  for (std::size_t i = 0; i < std::max(now.size(), before.size()); ++i) {
    const auto same = [&](const char* field) { return now[i][field] == before[i][field]; };
    const bool paired = i < now.size() && i < before.size();
    if (paired && same("key") && same("name") && same("bytes") && same("checksum")) continue;
    const bool is_gone =
        i >= now.size() || (paired && before[i]["name"].text() < now[i]["name"].text());
    refuse_changed_input((is_gone ? before : now)[i]["path"].text(), earlier.path);
  }
}

}  // namespace

void require_folder_for_run(const std::string& folder) {
  if (record::is_sweep_folder(folder)) {
    throw InputError(shown_path(folder), "holds a sweep, and this is a single run",
                     "choose another --out");
  }
  if (!record::is_run_folder(folder)) record::require_no_results(folder);
}

record::RunFolder earlier_run(const RunPlan& plan) {
  const std::string& folder = plan.folder();
  if (!plan.invocation.resume) require_not_submitted(folder);
  if (!record::is_run_folder(folder)) {
    if (was_submitted(folder)) require_submitted_problem(plan);
    return {};
  }
  record::RunFolder run = record::read_run(folder);
  if (never_started(run)) return {};
  if (!plan.invocation.resume) {
    throw InputError(shown_path(folder), "already holds a run, which is never overwritten",
                     "go on with it with --resume, or choose another --out");
  }
  if (run.manifest["job"] != plan.type.name) {
    throw InputError(shown_path(folder), "holds a run of " + run.manifest["job"].text(),
                     "choose another --out");
  }
  return run;
}

bool is_complete(const RunPlan& plan, const Value& inputs, const record::RunFolder& earlier) {
  if (earlier.manifest.is_null()) return false;
  const bool unchanged =
      require_same_problem(plan.schema(), earlier.manifest["settings"], plan.folder());
  require_same_inputs(plan, inputs, earlier);
  return unchanged && has_finished(earlier);
}

bool is_complete(Comm& comm, const RunPlan& plan) {
  record::RunFolder earlier;
  on_first_rank(comm, [&] {
    require_folder_for_run(plan.folder());
    earlier = earlier_run(plan);
  });
  if (broadcast(comm, earlier.manifest.is_null())) return false;
  const Value inputs = fingerprint_inputs(comm, plan, earlier).inputs;
  return agree(comm, [&] { return is_complete(plan, inputs, earlier); });
}

bool require_same_problem(const config::Schema& schema, const Value& earlier_settings,
                          const std::string& folder) {
  std::vector<config::Option> options = schema.flattened();
  for (const std::string& key : earlier_settings.keys()) {
    // An entry of a table, such as a model's constant, may have been dropped since.
    if (auto option = schema.find(key); option && !option->load()) options.push_back(*option);
  }
  bool unchanged = true;
  for (const config::Option& option : options) {
    if (!is_recorded(option) || (option.kind.form == config::Form::input && !option.changeable))
      continue;
    // A key that came after the run was written has its default there.
    const bool was_known = std::ranges::count(earlier_settings.keys(), option.key) > 0;
    const Value before =
        was_known ? earlier_settings[option.key] : typed_value(option, option.default_words);
    const Value now = typed_value(option, option.load());
    if (record::to_json(before) == record::to_json(now)) continue;
    if (!option.changeable) {
      schema.refuse(option.key,
                    fmt::format("{} is {}, but {} has {}: that is another problem", option.key,
                                shown(now), shown_path(folder), shown(before)),
                    "put the value back, or start a new run with another --out");
    }
    unchanged = unchanged && (option.table == "run" || option.key == "name");
  }
  return unchanged;
}

}  // namespace dist::run
