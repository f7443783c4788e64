#include "parallel/collective/shared_output.hpp"

#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

using namespace dist;

TEST_CASE("a shared file holds the ranks' parts in order, whatever their sizes") {
  const int ranks = GENERATE(1, 2, 5);
  const auto part = [](int round, int rank) {
    return std::string(round == 1 && rank % 2 == 1 ? 2'500'000 : round % 3, char('a' + rank));
  };
  const ScratchFolder scratch;
  run_ranks(ranks,
            [&](Comm& comm) {
              SharedOutput::write(comm, scratch.path("file"), [&](SharedOutput& output) {
                output.append_once("head");
                for (int round = 0; round < 300; ++round) output.append(part(round, comm.rank()));
                output.overwrite(0, bytes_of(std::string_view("HE")));
              });
            },
            {.strict = true});
  std::string expected = "HEad";
  for (int round = 0; round < 300; ++round) {
    for (int rank = 0; rank < ranks; ++rank) expected += part(round, rank);
  }
  CHECK((read_file(scratch.path("file")) == expected));
  CHECK(names_in(scratch.folder()) == std::vector<std::string>{"file"});
}
