#include <algorithm>

#include "bench/collectives.hpp"
#include "bench/exchange.hpp"
#include "bench/rules.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

using namespace dist;
using namespace dist::bench;

TEST_CASE("quantiles interpolate between the sorted samples") {
  const Timing timing = summarize({30, 10, 50, 20, 40});
  CHECK(timing.median == 30);
  CHECK(timing.p5 == 12);
  CHECK(timing.p95 == 48);
}

TEST_CASE("a pattern counts changed, stale and misplaced items") {
  const Pattern pattern = Workload(ItemType::i32, Operator::sum).input(1, 2);
  std::vector<std::int32_t> items(10'000);
  pattern.fill(writable_bytes_of(items), 16);
  CHECK(pattern.count_wrong(bytes_of(items), 16) == 0);
  CHECK(pattern.count_wrong(bytes_of(items), 32) > 9'990);
  ++items.front();
  ++items.back();
  CHECK(pattern.count_wrong(bytes_of(items), 16) == 2);
  std::rotate(items.begin(), items.begin() + 4096, items.end());
  CHECK(pattern.count_wrong(bytes_of(items), 16) > 9'990);
}

TEST_CASE("a fold that leaves a rank out is wrong for every operator") {
  const auto op =
      GENERATE(Operator::sum, Operator::min, Operator::max, Operator::prod, Operator::affine);
  const Workload work(ItemType::f32, op);
  std::vector<std::byte> array(1000 * work.item_size());
  work.fold(0, 3, 4).fill(array, 0);
  CHECK(work.fold(0, 4, 4).count_wrong(array, 0) > 100);
}

TEST_CASE("a wrong result in one sample of one rank reaches all ranks") {
  const auto body = [](Comm& comm) {
    int current = 0;
    const Candidate right{[](int /*sample*/) {}, [] {}, [] { return 0; }};
    const Candidate flaky{[&](int sample) { current = sample; }, [] {},
                          [&] { return comm.rank() == 1 && current == 3 ? 7 : 0; }};
    const auto results = measure(whole_group(comm), std::vector{right, flaky}, 0);
    return std::pair{results[0].wrong, results[1].wrong};
  };
  CHECK(run_ranks(3, body) == std::vector<std::pair<std::int64_t, std::int64_t>>(3, {0, 7}));
}

TEST_CASE("bus bandwidth follows nccl-tests") {
  CHECK(bandwidth_of(Collective::allreduce, 1000, 4, 2).bus == 750);
  CHECK(bandwidth_of(Collective::allgather, 1000, 4, 2).algorithm == 2000);
  CHECK(bandwidth_of(Collective::allgather, 1000, 4, 2).bus == 1500);
  CHECK(bandwidth_of(Collective::broadcast, 1000, 4, 2).bus == 500);
}

TEST_CASE("a link is compared with those of its own kind") {
  const auto links = run_ranks(4, all_links, {.nodes = {0, 0, 1, 1}}).front();
  REQUIRE(links.size() == 6);
  // The first and the last are within nodes, and too few to judge.
  CHECK(slowdowns(links, std::vector<double>{1, 10, 10, 30, 10, 5}) ==
        std::vector<double>{1, 1, 1, 3, 1, 1});
}

TEST_CASE("a winner must be right, and clearly faster") {
  const auto taking = [](double seconds, int wrong = 0) { return Measurement{{seconds}, wrong}; };
  CHECK(pick_winner(taking(10), std::vector{taking(9.9), taking(11)}).number == 0);
  CHECK(pick_winner(taking(10), std::vector{taking(9), taking(8), taking(1, 1)}).number == 2);
}

TEST_CASE("no ring wins, however fast") {
  for (std::size_t fastest = 0; fastest < tuned_allreduces.size(); ++fastest) {
    std::vector<Measurement> tuned(tuned_allreduces.size(), {{.median = 9}});
    tuned[fastest].timing.median = 1;
    CHECK(!name_of(pick_winner({{.median = 10}}, tuned)).ends_with("ring"));
  }
}

TEST_CASE("rules cover the sizes and rank counts measured, and no others") {
  const std::vector<Rule> rules =
      rules_from(std::vector<Rule>{{8, {3}}, {16, {3}}, {32, {4}}, {1024, {5, 99}}});
  CHECK(rules ==
        std::vector<Rule>{{0, {}}, {8, {3}}, {32, {4}}, {64, {}}, {1024, {5, 99}}, {2048, {}}});

  const RuleBook book{{4, {{0, {3}}}}, {5, rules}};
  const std::string text = spell_rules(book);
  CHECK_THAT(text, mentions("4  # rank counts\n1  # ranks\n"));
  CHECK_THAT(text, mentions("1024 5 0 99\n2048 0 0 0\n6  # ranks\n"));
  CHECK(parse_rules(text) == book);
  CHECK(!parse_rules("1\n2\n1\n4\n1\n0 3 0 0\n"));
  CHECK(!parse_rules(text + "my own note\n"));
}
