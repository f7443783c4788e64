#include "parallel/collective/agree.hpp"
#include "parallel/comm/threads.hpp"
#include "runner/run/attempt.hpp"
#include "runner/run/resume.hpp"
#include "runner/run/sweep_folder.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

using namespace dist;
using namespace dist::run;

namespace {

// Squares a number, which check() sets to 7 if it is not given.
class Square : public Job {
 public:
  void declare(config::Schema& schema) override {
    schema.table("square", "");
    schema.add("of", number_, config::count(0), "");
    schema.add_table("notes", notes_, config::scalar(), "");
  }
  void check(const config::Schema& /*schema*/, const RunOptions& /*run*/) override {
    number_ = number_.value_or(7);
  }
  std::string plan(Comm& /*comm*/, const RunOptions& /*run*/) const override { return ""; }
  Outcome run(Comm& comm, Context& /*context*/) const override {
    agree(comm, [&] {
      if (number_ == 0 && comm.rank() == 1) throw std::bad_alloc();
    });
    return {.result = record::Value::object({{"square", *number_ * *number_}})};
  }

 private:
  std::optional<int> number_;
  config::Entries notes_;
};

JobType square_job() {
  return {.name = "square", .make = [] { return std::make_unique<Square>(); }};
}

Plan plan_of(const JobType& type, const std::vector<config::FlagValue>& flags,
             Invocation how = {}) {
  config::Experiment experiment;
  config::apply_flags(experiment, Configuration(type).schema, flags);
  return {type, experiment, std::move(how)};
}

Ending attempt_on(int ranks, const RunPlan& plan) {
  return run_ranks(ranks, [&](Comm& comm) { return attempt(comm, plan); }).front();
}

}  // namespace

TEST_CASE("a run is recorded, is not overwritten, and resumes only as the same problem") {
  const ScratchFolder scratch;
  const JobType type = square_job();
  const auto run_with = [&](const std::vector<config::FlagValue>& flags, bool resume) {
    return attempt_on(3, plan_of(type, flags, {.resume = resume}).run_at(0, scratch.folder()));
  };
  CHECK(run_with({{"notes", "a=1"}}, false).status == ExitStatus::done);
  CHECK(read_summary(scratch.folder())["result"]["square"] == 49);
  CHECK_THROWS_WITH(run_with({{"notes", "a=1"}}, false), mentions("never overwritten"));
  CHECK_THROWS_WITH(run_with({{"notes", "a=1"}, {"of", "8"}}, true), mentions("another problem"));
  CHECK_THROWS_WITH(run_with({}, true), mentions("square.notes.a is unset"));
  CHECK_THAT(run_with({{"notes", "a=1"}, {"of", "7"}}, true).output, mentions("already finished"));
}

TEST_CASE("running out of memory on one rank ends the run with that cause") {
  const ScratchFolder scratch;
  const JobType type = square_job();
  const Ending ending = attempt_on(2, plan_of(type, {{"of", "0"}}).run_at(0, scratch.folder()));
  CHECK(ending.status == ExitStatus::failed);
  CHECK_THAT(read_summary(scratch.folder())["reason"].text(), mentions("out of memory"));
}

TEST_CASE("a submission is compared with a run after the job has filled in its defaults") {
  const ScratchFolder scratch;
  scratch.write("slurm.json",
                R"({"format": 1, "job": "square", "assignments": [], "job_ids": ["4"]})");
  const JobType type = square_job();
  const auto earlier = [&](const std::vector<config::FlagValue>& flags) {
    return earlier_run(plan_of(type, flags, {.resume = true}).run_at(0, scratch.folder()));
  };
  CHECK(earlier({}).manifest.is_null());
  CHECK_THROWS_WITH(earlier({{"of", "8"}}), mentions("square.of is 8"));
}

TEST_CASE("the points of a sweep keep their folders when it grows") {
  const ScratchFolder scratch;
  const JobType type = square_job();
  open_sweep(plan_of(type, {{"of", "2,3"}}), scratch.folder());
  const Plan grown =
      plan_of(type, {{"of", "2,3"}, {"repeats", "2"}, {"out", scratch.folder()}}, {.resume = true});
  std::vector<std::string> folders;
  for (const record::SweepPoint& point : grown.points()) folders.push_back(point.folder);
  CHECK(folders == config::Words{"of-2", "of-2_repeat-2", "of-3", "of-3_repeat-2"});
  CHECK(settings_of(grown.run_at(2, scratch.folder()).schema())["square.of"] == 3);
}
