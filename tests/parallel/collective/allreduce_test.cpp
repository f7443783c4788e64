// Cases tagged [both] also run under mpirun, and those tagged [.mpi] or [.huge] only there: see
// test_mpi.py.

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "parallel/collective/oracle.hpp"
#include "support/catch.hpp"

using namespace dist;

namespace {

const std::vector<Allreduce> algorithms = [] {
  std::vector all{Allreduce::automatic};
  for (const AllreduceEntry& entry : allreduces) all.push_back(entry.algorithm);
  return all;
}();

std::vector<std::int64_t> integers_of(int rank, std::size_t length) {
  Random random(rank);
  std::vector<std::int64_t> items(length);
  for (std::int64_t& item : items) item = random.below(1LL << 50) - (1LL << 49);
  return items;
}

// Of such different magnitudes that the order of a sum shows in its bits.
std::vector<double> reals_of(int rank, std::size_t length) {
  Random random(rank);
  std::vector<double> items(length);
  for (double& item : items) item = std::ldexp(random.uniform(-1, 1), int(random.below(30)));
  return items;
}

// In place and not, against the serial fold.
template <class T, class Op>
void check_fold(Comm& comm, Faults& faults, std::vector<T> (*input)(int, std::size_t), Op op,
                std::size_t length, std::span<const Allreduce> tried = algorithms) {
  const Reduction reduction = reduction_of<T>(op);
  const std::vector<T> mine = input(comm.rank(), length);
  const std::vector<T> expected = serial_fold(input, comm.size(), length, op);
  for (const Allreduce algorithm : tried) {
    if (must_commute(algorithm) && !reduction.commutative) continue;
    std::vector<T> data = mine;
    allreduce(comm, std::span{data}, op, algorithm);
    faults.expect(data == expected, "in place, " + label(algorithm, length));
    data.assign(length, T{});
    allreduce_bytes(comm, bytes_of(mine), writable_bytes_of(data), reduction, algorithm);
    faults.expect(data == expected, label(algorithm, length));
  }
}

template <class T, class Op>
void check_kernel(Op op) {
  // Long enough for whole vectors and a remainder.
  constexpr std::size_t length = 67;
  Random random(1);
  const auto draw = [&] {
    if constexpr (std::is_floating_point_v<T>) {
      if (random.below(4) == 0)
        return static_cast<T>(std::array{NAN, -0.0F, 0.0F}[random.below(3)]);
    }
    return static_cast<T>(random.below(2001) - 1000);
  };
  std::vector<T> left(length), right(length), expected(length), out(length);
  for (std::size_t i = 0; i < length; ++i) expected[i] = op(left[i] = draw(), right[i] = draw());
  reduction_of<T>(op).fold(bytes_of(left), bytes_of(right), writable_bytes_of(out));
  CHECK(std::ranges::equal(bytes_of(out), bytes_of(expected)));
}

// 2 GiB that show one small block over and over, then a block of its own: long, and yet cheap.
class LongArray {
 public:
  LongArray() {
    const int file = memfd_create("long-array", 0);
    if (ftruncate(file, 2 * block) != 0) throw std::bad_alloc();
    for (std::size_t at = 0; at < length; at += block) {
      void* view =
          mmap(start_ + at, block, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
               file, at + block == length ? block : 0);
      if (view == MAP_FAILED) throw std::bad_alloc();
    }
    close(file);
  }
  ~LongArray() { munmap(start_, length); }

  Bytes bytes() const { return {start_, length}; }
  void fill(std::int64_t factor) const {
    for (std::int64_t i = 0; i < std::ssize(ends()); ++i) ends()[i] = factor * i;
  }
  bool holds(std::int64_t factor) const {
    std::int64_t i = 0;
    return std::ranges::all_of(ends(), [&](std::int64_t item) { return item == factor * i++; });
  }

 private:
  static constexpr std::size_t block = 1 << 20;
  static constexpr std::size_t length = (std::size_t{1} << 31) + block;

  std::span<std::int64_t> ends() const {
    return {reinterpret_cast<std::int64_t*>(start_ + length - 2 * block), 2 * block / 8};
  }

  std::byte* start_ =
      static_cast<std::byte*>(mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

}  // namespace

TEST_CASE("every allreduce folds short arrays in rank order", "[both]") {
  check_on_every_count([](Comm& comm, Faults& faults) {
    for (const std::size_t length : short_lengths) {
      check_fold(comm, faults, maps_of, Compose{}, length);
      check_fold(comm, faults, integers_of, Sum{}, length);
    }
  });
}

TEST_CASE("every allreduce folds arrays of several pieces", "[both]") {
  // The first length fills whole pieces and windows exactly.
  const auto [ranks, length] =
      GENERATE(table<int, std::size_t>({{2, 32768}, {3, 50001}, {5, 9001}}));
  check_on(ranks, [items = length](Comm& comm, Faults& faults) {
    check_fold(comm, faults, maps_of, Compose{}, items);
    check_fold(comm, faults, integers_of, Sum{}, 2 * items);
  });
}

TEST_CASE("rank-order gives the bits of a serial sum, and all give every rank the same", "[both]") {
  check_on_every_count([](Comm& comm, Faults& faults) {
    check_fold(comm, faults, reals_of, Sum{}, 3001, std::array{Allreduce::rank_order});
    for (const Allreduce algorithm : algorithms) {
      std::vector<double> data = reals_of(comm.rank(), 50);
      allreduce(comm, std::span{data}, Sum{}, algorithm);
      std::vector<double> first = data;
      broadcast(comm, std::span{first});
      faults.expect(data == first, label(algorithm, 50));
    }
    for (int source = 0; source < comm.size(); ++source) {
      const double mine = comm.rank() == source ? std::nan("") : comm.rank();
      faults.expect(std::isnan(allreduce(comm, mine, Max{}, Allreduce::rank_order)), "NaN");
    }
  });
}

TEST_CASE("across nodes, in any layout and with delays, the order holds") {
  using Nodes = std::vector<int>;
  const Nodes nodes = GENERATE(Nodes{0, 0, 1, 1}, Nodes{0, 0, 0, 1, 2, 2}, Nodes{0, 1, 0, 1, 0},
                               Nodes{0, 1, 2}, Nodes{0, 1, 2, 3, 4, 5, 5});
  CAPTURE(nodes);
  const auto check = [](Comm& comm, Faults& faults) {
    for (const std::size_t length : {0, 3, 30'001}) {
      check_fold(comm, faults, maps_of, Compose{}, length, std::array{Allreduce::automatic});
      check_fold(comm, faults, integers_of, Sum{}, length, std::array{Allreduce::automatic});
      check_fold(comm, faults, reals_of, Sum{}, length, std::array{Allreduce::rank_order});
    }
  };
  check_on(int(nodes.size()), check, {.strict = true, .delay_seed = 1, .nodes = nodes});
}

TEST_CASE("items may be larger than the shared window, and of odd size") {
  check_on(3, [](Comm& comm, Faults& faults) {
    const auto check = [&]<std::size_t size>(std::array<char, size> item, int count) {
      const auto ends = [](std::array<char, size> left, const std::array<char, size>& right) {
        left.back() = right.back();
        return left;
      };
      item.fill(static_cast<char>('a' + comm.rank()));
      std::vector items(count, item);
      allreduce(comm, std::span{items}, ends);
      item.fill('a');
      item.back() = 'c';
      faults.expect(items == std::vector(count, item), std::to_string(size));
    };
    check(std::array<char, 3>{}, 100'000);
    check(std::array<char, 300'001>{}, 2);
  });
}

TEST_CASE("lengths that differ are an error, and no deadlock") {
  const auto [usual, odd] = GENERATE(table<int, int>(
      {{4, 5}, {4, 0}, {0, 4}, {4, 100'000}, {100'000, 4}, {65536, 131072}, {20'000, 100'000}}));
  const auto nodes =
      GENERATE(std::vector{0, 0, 0}, std::vector{0, 1, 2, 3, 4}, std::vector{0, 0, 1});
  for (const Allreduce algorithm : algorithms) {
    CAPTURE(usual, odd, nodes, algorithm);
    const auto body = [&, lengths = std::array{usual, odd}](Comm& comm) {
      std::vector<double> data(lengths[comm.rank() == 2 ? 1 : 0]);
      allreduce(comm, std::span{data}, Sum{}, algorithm);
    };
    CHECK_THROWS_WITH(run_ranks(int(nodes.size()), body, {.strict = true, .nodes = nodes}),
                      mentions("lengths differ"));
  }
}

TEST_CASE("the ring refuses an operator that does not commute") {
  Comm comm = solo_comm();
  CHECK_THROWS_WITH(allreduce(comm, Affine{}, Compose{}, Allreduce::ring), mentions("commutative"));
}

TEST_CASE("the vector kernels give the bits of the scalar operators") {
  const auto check_types = [](auto op) {
    check_kernel<float>(op);
    check_kernel<double>(op);
    check_kernel<std::int32_t>(op);
    check_kernel<std::int64_t>(op);
  };
  check_types(Sum{});
  check_types(Prod{});
  check_types(Min{});
  check_types(Max{});
}

TEST_CASE("without shared memory, messages serve after one warning", "[.mpi]") {
  check_on(3, [](Comm& comm, Faults& faults) {
    std::string warnings;
    comm.on_warning([&](std::string_view text) { (warnings += text) += '\n'; });
    rlimit limit{};
    getrlimit(RLIMIT_FSIZE, &limit);
    const rlimit tight{4096, limit.rlim_max};
    setrlimit(RLIMIT_FSIZE, &tight);
    check_fold(comm, faults, maps_of, Compose{}, 10'000, std::array{Allreduce::shared});
    setrlimit(RLIMIT_FSIZE, &limit);
    comm.on_warning([](std::string_view /*text*/) {});
    faults.expect(std::count(warnings.begin(), warnings.end(), '\n') == (comm.rank() == 0),
                  "warnings: " + warnings);
  });
}

TEST_CASE("arrays may pass 2^31 bytes", "[.huge]") {
  check_on(2, [](Comm& comm, Faults& faults) {
    const LongArray in;
    const LongArray out;
    in.fill(comm.rank() + 1);
    for (const Allreduce algorithm : {Allreduce::shared, Allreduce::rabenseifner}) {
      out.fill(0);
      allreduce_bytes(comm, in.bytes(), out.bytes(), reduction_of<std::int64_t>(Sum{}), algorithm);
      faults.expect(out.holds(3), label(algorithm, in.bytes().size()));
    }
    broadcast_bytes(comm, in.bytes(), 1);
    faults.expect(in.holds(2), "as one message");
  });
}
