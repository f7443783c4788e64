#include <atomic>
#include <cstdlib>

#include "parallel/collective/oracle.hpp"
#include "support/catch.hpp"

using namespace dist;

namespace {

thread_local std::int64_t allocations = 0;

std::vector<int> roots_of(const Comm& comm) { return {0, comm.size() / 2, comm.size() - 1}; }

}  // namespace

// The sanitizers bring their own operator new.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  ++allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, static_cast<std::size_t>(alignment), bytes) == 0) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t bytes) { return operator new(bytes, std::align_val_t{16}); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }

TEST_CASE("a call like an earlier one allocates nothing", "[.mpi]") {
  check_on(5, [](Comm& comm, Faults& faults) {
    std::vector<double> data(9000);
    std::vector<double> all(data.size() * comm.size());
    const auto count_calls = [&] {
      const std::int64_t before = allocations;
      for (int k = 0; k <= std::ssize(allreduces); ++k) {
        allreduce(comm, std::span{data}, Sum{}, static_cast<Allreduce>(k));
        allreduce(comm, std::span{data}.first(1), Sum{}, static_cast<Allreduce>(k));
      }
      allgather(comm, data, all);
      exscan(comm, std::span{data}, Sum{}, 0);
      reduce(comm, std::span{data}, Sum{}, 1);
      broadcast(comm, std::span{data}, 2);
      return allocations - before;
    };
    faults.expect(count_calls() > 0, "the first calls");
    faults.expect(count_calls() == 0, "the second calls");
  });
}
#endif

TEST_CASE("reduce keeps the rank order at any root", "[both]") {
  check_on_every_count([](Comm& comm, Faults& faults) {
    for (int root = 0; root < comm.size(); ++root) {
      for (const std::size_t length : {0, 5}) {
        std::vector<Affine> data = maps_of(comm.rank(), length);
        const std::vector<Affine> expected =
            comm.rank() == root ? serial_fold(maps_of, comm.size(), length, Compose{}) : data;
        reduce(comm, std::span{data}, Compose{}, root);
        faults.expect(data == expected, fmt::format("root {}, length {}", root, length));
      }
    }
    faults.expect(reduce(comm, 2, Sum{}).value_or(0) == (comm.rank() ? 0 : 2 * comm.size()),
                  "value");
  });
}

TEST_CASE("every broadcast delivers from any root", "[both]") {
  check_on_every_count([](Comm& comm, Faults& faults) {
    const auto check = [&](Broadcast algorithm, std::size_t length, int root) {
      std::vector<Affine> data = maps_of(comm.rank(), length);
      broadcast(comm, std::span{data}, root, algorithm);
      faults.expect(data == maps_of(root, length), label(algorithm, length));
    };
    for (const int root : roots_of(comm)) {
      for (const std::size_t length : short_lengths) {
        for (const auto algorithm : {Broadcast::automatic, Broadcast::linear, Broadcast::binomial,
                                     Broadcast::scatter_allgather}) {
          check(algorithm, length, root);
        }
      }
    }
    check(Broadcast::automatic, 33'000, comm.size() - 1);
  });
}

TEST_CASE("every allgather joins equal and unequal blocks", "[both]") {
  check_on_every_count([](Comm& comm, Faults& faults) {
    for (const auto [base, uneven] : {std::array{0, 0}, {3, 0}, {0, 1}, {1000, 7}}) {
      std::vector<std::int64_t> counts;
      std::vector<Affine> expected;
      for (int rank = 0; rank < comm.size(); ++rank) {
        counts.push_back(base + uneven * (rank * 5 % 3));
        for (const Affine map : maps_of(rank, counts.back())) expected.push_back(map);
      }
      const std::vector<Affine> mine = maps_of(comm.rank(), counts[comm.rank()]);
      if (uneven == 0) counts.clear();
      for (const auto algorithm : {Allgather::automatic, Allgather::recursive_doubling,
                                   Allgather::bruck, Allgather::ring}) {
        std::vector<Affine> all(expected.size());
        allgather(comm, mine, all, counts, algorithm);
        faults.expect(all == expected, label(algorithm, all.size()));
      }
      faults.expect(allgather_joined(comm, mine) == expected, "allgather_joined");
      const int root = comm.size() / 2;
      if (comm.rank() != root) expected.clear();
      std::vector<Affine> at_root(expected.size());
      gather(comm, mine, at_root, counts, root);
      faults.expect(at_root == expected, "gather");
    }
  });
}

TEST_CASE("scans fold the initial value once, and in rank order", "[both]") {
  check_on_every_count([](Comm& comm, Faults& faults) {
    const Affine initial{7, 11};
    for (const auto algorithm : {Scan::automatic, Scan::doubling, Scan::hypercube}) {
      for (const std::size_t length : short_lengths) {
        const auto check = [&](int ranks, Affine start, const auto& call) {
          std::vector<Affine> data = maps_of(comm.rank(), length);
          call(std::span{data});
          faults.expect(data == serial_fold(maps_of, ranks, length, Compose{}, start),
                        fmt::format("{}, {} ranks", label(algorithm, length), ranks));
        };
        check(comm.rank() + 1, {}, [&](auto x) { scan(comm, x, Compose{}, {}, algorithm); });
        check(comm.rank() + 1, initial,
              [&](auto x) { scan(comm, x, Compose{}, initial, algorithm); });
        check(comm.rank(), initial,
              [&](auto x) { exscan(comm, x, Compose{}, initial, algorithm); });
      }
    }
    faults.expect(scan(comm, 2, Sum{}) == 2 * comm.rank() + 2, "scan of a value");
    faults.expect(exscan(comm, 2, Sum{}, 5) == 2 * comm.rank() + 5, "exscan of a value");
  });
}

TEST_CASE("all_to_all delivers parts of any length", "[both]") {
  check_on_every_count([](Comm& comm, Faults& faults) {
    const auto part = [](int from, int to) {  // Empty, forwarded, and too long for that.
      constexpr std::array lengths{0, 1, 3, 5000, 0};
      return maps_of(from * 99 + to, lengths[(from + 2 * to) % 5]);
    };
    std::vector<std::vector<Affine>> outgoing, expected;
    for (int other = 0; other < comm.size(); ++other) {
      outgoing.push_back(part(comm.rank(), other));
      expected.push_back(part(other, comm.rank()));
    }
    faults.expect(all_to_all(comm, outgoing) == expected, "parts");
    std::vector<int> notes(comm.size());
    const std::array note{7 * comm.rank()};
    faults.expect(all_to_all(comm, outgoing, bytes_of(note), writable_bytes_of(notes)) == expected,
                  "parts with notes");
    faults.expect(notes == allgather(comm, note[0]), "notes");
  });
}

TEST_CASE("pairwise exchange delivers every byte, the remainder too", "[both]") {
  check_on_every_count([](Comm& comm, Faults& faults) {
    const std::string out(11, static_cast<char>('a' + comm.rank()));
    for (int destinations = 1; destinations <= most_destinations(comm.size()); ++destinations) {
      std::string in(out.size(), ' '), expected;
      exchange_pairwise(comm, bytes_of(out), writable_bytes_of(in), destinations);
      for (int i = 0; i < destinations; ++i) {
        expected.append((11 + destinations - 1 - i) / destinations,
                        static_cast<char>('a' + (comm.rank() ^ (1 << i))));
      }
      faults.expect(in == expected, in);
    }
  });
  CHECK_THROWS(run_ranks(6, [](Comm& comm) { exchange_pairwise(comm, {}, {}, 2); }));
  CHECK_THROWS(run_ranks(2, [](Comm& comm) { exchange_pairwise(comm, {}, {}, 0); }));
}

TEST_CASE("agree throws the lowest failing rank's error on all ranks", "[both]") {
  check_on_every_count([](Comm& comm, Faults& faults) {
    faults.expect(agree(comm, [] { return 7; }) == 7, "result");
    const int first = comm.size() / 2;
    try {
      agree(comm, [&] {
        if (comm.rank() == first) throw InputError("file:3", "bad", "");
        if (comm.rank() > first) throw RunError("", "later");
      });
      faults.expect(false, "nothing thrown");
    } catch (const AgreedError& error) {
      faults.expect(error.what() == std::string("file:3: bad"), error.what());
      faults.expect(error.status() == ExitStatus::bad_input, "status");
    }
  });
}

TEST_CASE("no rank passes a barrier before all have come") {
  std::atomic<int> come = 0;
  const auto body = [&](Comm& comm) {
    ++come;
    barrier(comm);
    return come.load();
  };
  CHECK(run_ranks(5, body, {.delay_seed = 3, .nodes = {0, 0, 1, 1, 2}}) == std::vector(5, 5));
}

TEST_CASE("lengths that differ are an error in the other collectives too") {
  const auto [usual, odd] = GENERATE(table<int, int>({{4, 5}, {4, 0}, {4, 90'000}, {90'000, 4}}));
  const int collective = GENERATE(0, 1, 2, 3);
  CAPTURE(usual, odd, collective);
  const auto body = [&, lengths = std::array{usual, odd}](Comm& comm) {
    std::vector<double> data(lengths[comm.rank() == 2 ? 1 : 0]);
    if (collective == 0) broadcast(comm, std::span{data});
    if (collective == 1) reduce(comm, std::span{data}, Sum{});
    if (collective == 2) scan(comm, std::span{data}, Sum{});
    if (collective == 3) allgather(comm, data, std::vector<double>(data.size() * comm.size()));
  };
  CHECK_THROWS_WITH(run_ranks(6, body, {.strict = true}), mentions("lengths differ"));
}
