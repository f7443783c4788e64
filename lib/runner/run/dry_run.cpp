#include "runner/run/dry_run.hpp"

#include <fmt/core.h>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "parallel/collective/agree.hpp"
#include "runner/run/resume.hpp"
#include "runner/run/terminal.hpp"

namespace dist::run {

std::string dry_run(Comm& comm, const Plan& plan) {
  agree_naming_rank(comm, [&] { plan.check_runs(); });
  const std::string folder = agree(comm, [&] { return plan.choose_folder(false); });
  const auto describe = [&](std::size_t index) {
    const RunPlan run = agree_naming_rank(comm, [&] { return plan.run_at(index, folder); });
    is_complete(comm, run);
    return run.job().plan(comm, run.options()) +
           fmt::format("on {} ({})\n", counted(run.options().ranks, "rank"),
                       settings_of(run.schema())["run.transport"].text());
  };

  std::string text = plan.is_sweep() ? fmt::format("{} points\n", plan.run_count()) : describe(0);
  for (std::size_t i = 0; i < plan.points().size(); ++i) {
    text += fmt::format("point {}: {}\n", i, plan.points()[i].folder);
    if (plan.points()[i].repeat == 1)
      text += "  " + replaced(trimmed(describe(i)), '\n', "\n  ") + "\n";
  }
  text += fmt::format("run folder: {} (dry run: nothing was written)\n", shown_path(folder));
  if (!plan.invocation.json) return text;
  return record::to_indented_json(record::Value::object({{"format", record::folder_format},
                                                         {"job", plan.type.name},
                                                         {"status", "dry-run"},
                                                         {"folder", folder},
                                                         {"plan", text}})) +
         "\n";
}

}  // namespace dist::run
