#include <csignal>

#include "runner/launch/process.hpp"
#include "runner/launch/slurm_options.hpp"
#include "support/catch.hpp"

using namespace dist::launch;

TEST_CASE("a process gives its streams and its status apart") {
  const Ended ended = run({.words = {"sh", "-c", "cat; echo no >&2; exit 3"}, .input = "yes"});
  CHECK(ended.output == "yes");
  CHECK(ended.errors == "no\n");
  CHECK(ended.exit_code == 3);
  CHECK_THROWS_WITH(run({.words = {"no-such-program"}}), mentions("no such program"));
}

TEST_CASE("a process is killed at its time limit") {
  CHECK(run({.words = {"sleep", "100"}, .time_limit = 0.01}).signal == SIGKILL);
}

TEST_CASE("a quoted word reaches the shell's program as it was") {
  const std::string word = GENERATE("", "plain", "it's", "$(false) `false` \"a\" \\ *", "a\nb");
  CHECK(run({.words = {"sh", "-c", "printf %s " + shell_quoted(word)}}).output == word);
}

TEST_CASE("time limits are read as sbatch reads them") {
  CHECK(parse_sbatch_time("90") == 90 * 60);
  CHECK(parse_sbatch_time("1:30") == 90);
  CHECK(parse_sbatch_time("1:02:03") == 3723);
  CHECK(parse_sbatch_time("2-12") == 60 * 3600);
  CHECK(parse_sbatch_time("2-12:30") == 60.5 * 3600);
  CHECK(parse_sbatch_time("1-0:00:01") == 86401);
  for (const char* faulty : {"", "-1", "1-2-3", "1:2-3", "1:2:3:4", "soon"})
    CHECK(!parse_sbatch_time(faulty));
}
