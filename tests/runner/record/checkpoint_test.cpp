#include "runner/record/checkpoint.hpp"

#include <algorithm>
#include <cmath>

#include "parallel/collective/agree.hpp"
#include "parallel/comm/threads.hpp"
#include "runner/record/claim.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

using namespace dist;
using record::Checkpoint;
using record::Value;

namespace {

constexpr int rows = 3;

std::vector<double> table_of(Range columns) {
  std::vector<double> items;
  for (int row = 0; row < rows; ++row) {
    for (auto column = columns.begin; column < columns.end; ++column) {
      items.push_back(row + 0.1 * static_cast<double>(column));
    }
  }
  return items;
}

void write_table(const std::string& path, std::int64_t columns, int ranks) {
  run_ranks(ranks, [&](Comm& comm) {
    const std::vector<double> table = table_of(block_of(columns, comm.rank(), comm.size()));
    const std::string note = comm.rank() == 0 ? "first rank only" : "";
    record::CheckpointData data{.scalars = Value::object({{"step", 0.1}, {"by", comm.rank()}})};
    data.add("note", note);
    data.add("table", table, rows);
    record::write_checkpoint(comm, path, data);
  });
}

Checkpoint open_alone(const std::string& path) {
  Comm comm = solo_comm();
  return Checkpoint::open(comm, path);
}

}  // namespace

TEST_CASE("a checkpoint is the same file from any rank count, and is read by any other") {
  const std::int64_t columns = GENERATE(0, 2, 30'001);
  const ScratchFolder scratch;
  write_table(scratch.path("one"), columns, 1);
  write_table(scratch.path("five"), columns, 5);
  CHECK((read_file(scratch.path("one")) == read_file(scratch.path("five"))));

  const auto right = run_ranks(3, [&](Comm& comm) {
    const Checkpoint checkpoint = Checkpoint::open(comm, scratch.path("five"));
    const Range mine = block_of(columns, comm.rank(), comm.size());
    return checkpoint.read<double>("table", mine) == table_of(mine) &&
           checkpoint.read<char>("note").size() == 15 && checkpoint.scalars()["step"] == 0.1;
  });
  CHECK(std::ranges::count(right, true) == 3);
}

TEST_CASE("any changed or missing byte of a checkpoint is noticed") {
  const ScratchFolder scratch;
  write_table(scratch.path("good"), 4, 2);
  const std::string good = read_file(scratch.path("good"));
  for (std::size_t at = 0; at < good.size(); ++at) {
    std::string bad = good;
    bad[at] ^= 4;
    CHECK_THROWS_AS(open_alone(scratch.write("bad", bad)), AgreedError);
    CHECK_THROWS_AS(open_alone(scratch.write("bad", good.substr(0, at))), AgreedError);
  }
}

TEST_CASE("a checkpoint refuses to be read as what it is not") {
  const ScratchFolder scratch;
  write_table(scratch.path("good"), 4, 1);
  const Checkpoint checkpoint = open_alone(scratch.path("good"));
  CHECK_THROWS_WITH(checkpoint.read<float>("table"), mentions("does not fit"));
  CHECK_THROWS_WITH(checkpoint.read<double>("table", {0, 5}), mentions("does not fit"));
  CHECK_THROWS_WITH(checkpoint.read<double>("other"), mentions("no array"));
}

TEST_CASE("a folder has one writer, until that lets go") {
  const ScratchFolder scratch;
  {
    const auto lock = record::FolderLock::take(scratch.folder());
    CHECK(record::FolderLock::is_held(scratch.folder()));
    CHECK_THROWS_WITH(record::FolderLock::take(scratch.folder()), mentions("in use"));
  }
  CHECK(!record::FolderLock::is_held(scratch.folder()));
}

TEST_CASE("JSON keeps order and exact numbers, and is valid whatever the text") {
  const Value value = Value::object(
      {{"z", 0.1 + 0.2}, {"a", std::vector{1, 2}}, {"big", std::int64_t{1} << 62}, {"t", true}});
  CHECK((record::parse_json(record::to_json(value), "") == value));
  CHECK(record::to_json(Value::object({{"b", "\"\n\xff"}, {"a", HUGE_VAL}})) ==
        "{\"b\":\"\\\"\\n\xef\xbf\xbd\",\"a\":null}");
  CHECK(value["missing"]["deeper"].number(7) == 7);
  CHECK_THROWS_WITH(record::parse_json(std::string(100'000, '['), "x.json"), mentions("nested"));
}
