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

TEST_CASE("ranks that see another file of that name, or none, send their parts to rank 0") {
  const bool has_namesake = GENERATE(false, true);
  const auto part = [](int rank) { return std::string(1'000'001, char('a' + rank)); };
  const ScratchFolder scratch;
  const std::string namesake = draft_of(scratch.path("elsewhere")), old(100, 'x');
  if (has_namesake) write_atomically(namesake, old);
  run_ranks(3,
            [&](Comm& comm) {
              SharedOutput::write(comm, scratch.path(comm.rank() == 2 ? "elsewhere" : "file"),
                                  [&](SharedOutput& output) { output.append(part(comm.rank())); });
            },
            {.strict = true});
  CHECK((read_file(scratch.path("file")) == part(0) + part(1) + part(2)));
  if (has_namesake) CHECK(read_file(namesake) == old);
}

TEST_CASE("only the ragged ends of large parts travel to rank 0") {
  const ScratchFolder scratch;
  const auto part = [](int rank) { return std::string(3'000'017, char('a' + rank)); };
  const auto sent = run_ranks(3, [&](Comm& comm) {
    SharedOutput::write(comm, scratch.path("file"),
                        [&](SharedOutput& output) { output.append(part(comm.rank())); });
    return comm.bytes_sent();
  });
  CHECK((read_file(scratch.path("file")) == part(0) + part(1) + part(2)));
  CHECK(std::ranges::max(sent) < 150'000);
}
