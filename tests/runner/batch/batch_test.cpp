#include "runner/batch/directives.hpp"
#include "runner/batch/script.hpp"
#include "support/catch.hpp"

using namespace dist;
using namespace dist::batch;

namespace {

std::string line_of(const std::string& extra, SlurmOptions options = {}) {
  options.extra.push_back(extra);
  return directive(checked_options(config::Schema(), options).extra.back());
}

}  // namespace

TEST_CASE("every rank gets a task, and no node more than was asked") {
  const int ranks = GENERATE(range(1, 14));
  const Shape shape = shape_of({.ranks = ranks}, {.tasks_per_node = 4}, config::Schema());
  CHECK(shape.tasks == ranks);
  CHECK(shape.nodes == (ranks + 3) / 4);
  CHECK(shape.tasks_per_node.value_or(0) <= 4);
}

TEST_CASE("an array holds points of one shape, within SLURM's limit on indices") {
  std::vector<BatchJob> jobs;
  for (int point = 0; point < 1200; ++point) add_point(jobs, {.tasks = point < 10 ? 1 : 2}, point);
  REQUIRE(jobs.size() == 3);
  const Batch batch{.jobs = jobs};
  CHECK(sbatch_options(batch, jobs[1]).front() == "--array=10-999");
  CHECK(sbatch_options(batch, jobs[2]).front() == "--array=0-199");
  CHECK(script_arguments(batch, jobs[2]) == config::Words{"1000"});
}

TEST_CASE("an extra option may be typed as in a batch script") {
  CHECK(line_of("--prefer=\"fast|new\"") == "#SBATCH --prefer=fast|new\n");
  CHECK(line_of("--comment 'two words'") == "#SBATCH --comment \"two words\"\n");
  CHECK(line_of("--comment=two words") == "#SBATCH --comment=\"two words\"\n");
  CHECK(line_of("--comment=\"a --b\"") == "#SBATCH --comment=\"a --b\"\n");
  CHECK(line_of("--comment=it's") == "#SBATCH --comment=\"it's\"\n");
  CHECK(line_of("-J'a b'") == "#SBATCH -J \"a b\"\n");
  CHECK(line_of("-H") == "#SBATCH -H\n");
  CHECK_THROWS_WITH(line_of("-p debug -A mine"), mentions("several options"));
}

TEST_CASE("an extra option may not contradict the script, or another") {
  CHECK_THROWS_WITH(line_of("--mem-per-cpu=2G", {.memory = 1 << 30}), mentions("slurm.memory"));
  CHECK_THROWS_WITH(line_of("--mem-per-cpu=2G", {.extra = {"--mem=1G"}}), mentions("--mem=1G"));
  CHECK_THROWS_WITH(line_of("-t5", {.time = 3600}), mentions("slurm.time"));
  CHECK_THROWS_WITH(line_of("-p big", {.partition = "small"}), mentions("slurm.partition"));
  CHECK(line_of("--mem-per-cpu=2G") == "#SBATCH --mem-per-cpu=2G\n");
}

TEST_CASE("the warning signal comes within a time limit that an extra option sets") {
  const Batch batch{.options = checked_options(config::Schema(), {.extra = {"--time=4"}}),
                    .jobs = {{.shape = {.tasks = 1}}}};
  CHECK_THAT(batch_script(batch), mentions("--time=0-00:04:00") && mentions("USR1@60\n"));
}
