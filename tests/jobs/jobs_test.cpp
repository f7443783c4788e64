#include <set>

#include "base/config/render.hpp"
#include "jobs/registry.hpp"
#include "parallel/comm/threads.hpp"
#include "runner/run/dry_run.hpp"
#include "runner/run/experiment.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

using namespace dist;

TEST_CASE("each key of a job has a flag of its own, and help") {
  for (const run::JobType& type : jobs::job_types()) {
    const run::Configuration keys(type);
    std::set<std::string> flags{"set",   "resume", "dry-run", "json",   "quiet", "verbose",
                                "point", "plan",   "output",  "submit", "help"};
    for (const config::Option& option : keys.schema.options()) {
      CAPTURE(type.name, option.key);
      CHECK(flags.insert(option.flag_name).second);
      CHECK(!option.help.empty());
    }
  }
}

TEST_CASE("a job's template passes a dry run, and its config.toml says the same again") {
  const ScratchFolder scratch;
  const std::vector<run::JobType> types = jobs::job_types();
  for (const run::JobType& type : types) {
    CAPTURE(type.name);
    const auto plan_of = [&](const std::string& text) {
      const config::Experiment file = run::load_experiment(scratch.write("study.toml", text));
      CHECK(run::job_of(file, types) == &type);
      return run::Plan(type, run::with_flags(file, type, {}, false), {});
    };
    const run::Plan plan =
        plan_of(config::render_starter(run::Configuration(type).schema, type.name));
    Comm alone = solo_comm();
    CHECK_THAT(run::dry_run(alone, plan), mentions("nothing was written"));

    const run::RunPlan first = plan.run_at(0, "out");
    const run::RunPlan again =
        plan_of(config::render_config(first.schema(), type.name)).run_at(0, "out");
    CHECK(record::to_json(run::settings_of(again.schema())) ==
          record::to_json(run::settings_of(first.schema())));
  }
}
