#include <cstdint>

#include "base/buffer.hpp"
#include "base/error.hpp"
#include "base/partition.hpp"
#include "base/random.hpp"
#include "support/catch.hpp"

using namespace dist;

TEST_CASE("blocks cover the items evenly, with more parts than items too") {
  const int items = GENERATE(0, 1, 5, 100);
  const int parts = GENERATE(1, 4, 13);
  std::int64_t covered = 0;
  for (int part = 0; part < parts; ++part) {
    const Range block = block_of(items, part, parts);
    CHECK(block.begin == covered);
    CHECK(block.size() >= items / parts);
    CHECK(block.size() <= items / parts + 1);
    covered = block.end;
  }
  CHECK(covered == items);
}

TEST_CASE("an error gives the place, the cause and the remedy") {
  const InputError error("a.csv:3", "no such state", "add it");
  CHECK(std::string(error.what()) == "a.csv:3: no such state\n  fix: add it");
  CHECK(error.status() == ExitStatus::bad_input);
  CHECK(std::string(RunError("", "disk full").what()) == "disk full");
}

TEST_CASE("a buffer keeps its contents while it grows onto huge pages") {
  Buffer<std::int64_t> numbers;
  for (std::int64_t i = 0; i < 1'000'000; ++i) numbers.push_back(i);
  std::int64_t sum = 0;
  for (const std::int64_t number : numbers) sum += number;
  CHECK(sum == 499'999'500'000);
  CHECK(reinterpret_cast<std::uintptr_t>(numbers.data()) % 64 == 0);
}

TEST_CASE("working arrays never overlap, in whatever order they come and go") {
  Random random(1);
  std::vector<Scratch<std::uint8_t>> arrays(24);
  for (int step = 0; step < 500; ++step) {
    Scratch<std::uint8_t>& array = arrays[random.below(arrays.size())];
    array = Scratch<std::uint8_t>();
    array.reserve(1 + random.below(step % 2 == 0 ? 14 << 20 : 1 << 20));
    const auto start = [](const auto& of) { return reinterpret_cast<std::uintptr_t>(of.data()); };
    CHECK(start(array) % 64 == 0);
    CHECK(std::ranges::count_if(arrays, [&](const auto& other) {
            return start(other) < start(array) + array.capacity() &&
                   start(array) < start(other) + other.capacity();
          }) == 1);
  }
}

TEST_CASE("random streams repeat, and differ from each other") {
  CHECK(Random(1, 2)() == Random(1, 2)());
  CHECK(Random(1, 2)() != Random(1, 3)());
  CHECK(Random(1, 2)() != Random(2, 1)());
}
