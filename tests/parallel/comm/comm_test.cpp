// Cases tagged [both] also run under mpirun, from tests/collective/test_mpi.py.

#include <array>
#include <set>
#include <thread>

#include "support/catch.hpp"
#include "support/groups.hpp"

using namespace dist;

TEST_CASE("messages keep their order within a tag, and tags keep them apart", "[both]") {
  check_on(2, [](Comm& comm, Faults& faults) {
    constexpr Tag other{7};
    const std::array first{1}, second{2}, third{3};
    if (comm.rank() == 0) {
      const std::int64_t before = comm.bytes_sent();
      std::array sends{comm.start_send(first, 1), comm.start_send(second, 1),
                       comm.start_send(third, 1, other)};
      wait_all(sends);
      faults.expect(comm.bytes_sent() - before == 12, "bytes counted");
    } else {
      faults.expect(comm.recv_value<int>(0, other) == 3, "by tag");
      faults.expect(comm.recv_value<int>(0) == 1, "first");
      faults.expect(comm.recv_value<int>(any_rank) == 2, "second");
    }
  });
}

TEST_CASE("a ring of long messages passes, also from a rank to itself", "[both]") {
  check_on_every_count([](Comm& comm, Faults& faults) {
    const std::vector<int> out(50'000, comm.rank());
    std::vector<int> in(out.size());
    comm.send_recv(out, comm.rank_around(1), in, comm.rank_around(-1));
    faults.expect(in == std::vector<int>(out.size(), comm.rank_around(-1)), "contents");
  });
}

TEST_CASE("split groups ranks in their old order", "[both]") {
  check_on_every_count([](Comm& comm, Faults& faults) {
    Comm half = comm.split(comm.rank() % 2);
    faults.expect(half.rank() == comm.rank() / 2, "rank");
    faults.expect(half.size() == (comm.size() + 1 - comm.rank() % 2) / 2, "size");
    faults.expect(half.host(half.rank()) == comm.host(comm.rank()), "host");
    const std::array mine{comm.rank()};
    std::array<int, 1> theirs{};
    half.send_recv(mine, half.rank_around(1), theirs, half.rank_around(-1));
    faults.expect(theirs[0] == 2 * half.rank_around(-1) + comm.rank() % 2, "neighbour");
  });
}

TEST_CASE("a second thread serves on a duplicate while the first asks", "[both]") {
  check_on(3, [](Comm& comm, Faults& faults) {
    constexpr Tag question{1}, answer{2};
    constexpr int rounds = 20;
    Comm shared = comm.duplicate();
    const std::jthread server([&] {
      for (int left = rounds * comm.size(); left > 0; --left) {
        const Envelope next = shared.probe(any_rank, question);
        shared.recv(std::string(next.bytes, ' '), next.from, question);
        shared.send_value(next.bytes, next.from, answer);
      }
    });
    for (std::size_t k = 0; k < rounds * static_cast<std::size_t>(comm.size()); ++k) {
      const int to = static_cast<int>(k) % comm.size();
      shared.send(std::string(k * 200, 'x'), to, question);
      faults.expect(shared.recv_value<std::size_t>(to, answer) == k * 200, "size");
    }
  });
}

TEST_CASE("a message of another size is an error", "[both]") {
  const std::size_t sent = GENERATE(0, 99, 101);
  check_on(2, [&](Comm& comm, Faults& faults) {
    if (comm.rank() == 0) return comm.send(std::string(sent, 'x'), 1);
    try {
      comm.recv(std::string(100, ' '), 0);
      faults.expect(false, "no error");
    } catch (const RunError& error) {
      faults.expect(std::string(error.what()).find("rank 1 expected 100 bytes from rank 0") !=
                        std::string::npos,
                    error.what());
    }
  });
}

TEST_CASE("run_ranks returns results in rank order") {
  CHECK(run_ranks(4, [](Comm& comm) { return 10 * comm.rank(); }) == std::vector{0, 10, 20, 30});
}

TEST_CASE("a rank that throws releases the others, and its error is the one seen") {
  const auto body = [](Comm& comm) {
    const Comm keeps_deadlock_detection_off = comm.duplicate();
    if (comm.rank() == 2) throw InputError("", "the real cause", "");
    if (comm.rank() == 0) comm.recv_value<int>(2);
    if (comm.rank() == 1) comm.probe(any_rank, Tag::plain);
    if (comm.rank() == 3) comm.send_value(1, 2);
  };
  CHECK_THROWS_WITH(run_ranks(4, body, {.strict = true}), "the real cause");
}

TEST_CASE("abort releases a rank's other thread") {
  const auto body = [](Comm& comm) {
    Comm shared = comm.duplicate();
    const std::jthread helper([&] { shared.abort(std::make_exception_ptr(RunError("", "lost"))); });
    shared.probe(any_rank, Tag::plain);
  };
  CHECK_THROWS_WITH(run_ranks(2, body), "lost");
}

TEST_CASE("sends that face each other deadlock in strict mode only, with a report") {
  const auto body = [](Comm& comm) {
    if (comm.rank() == 2) return;
    comm.send_value(1, 1 - comm.rank());
    comm.recv_value<int>(1 - comm.rank());
  };
  CHECK_NOTHROW(run_ranks(3, body));
  CHECK_THROWS_WITH(run_ranks(3, body, {.strict = true}),
                    "deadlock:\n  rank 0 waits to send to rank 1\n  rank 1 waits to send to rank 0"
                    "\n  rank 2 has ended");
  CHECK_THROWS_WITH(solo_comm().recv_value<int>(0), mentions("deadlock"));
}

TEST_CASE("seeded delays shuffle the order of arrival") {
  const auto order_of_arrival = [](Comm& comm) {
    std::string order;
    if (comm.rank() > 0) comm.send_value(static_cast<char>('0' + comm.rank()), 0);
    while (comm.rank() == 0 && order.size() < 3) order += comm.recv_value<char>(any_rank);
    return order;
  };
  std::set<std::string> orders;
  for (std::uint64_t seed = 0; seed < 200 && orders.size() < 3; ++seed) {
    orders.insert(run_ranks(4, order_of_arrival, {.delay_seed = seed}).front());
  }
  CHECK(orders.size() == 3);
}

TEST_CASE("nodes are numbered by their lowest ranks") {
  const auto layout = [](Comm& comm) {
    return std::array{comm.node(comm.rank()), comm.node_count(), comm.ranks_on_my_node()};
  };
  CHECK(run_ranks(3, layout, {.nodes = {9, 4, 9}}) ==
        std::vector<std::array<int, 3>>{{0, 2, 2}, {1, 2, 1}, {0, 2, 2}});
}
