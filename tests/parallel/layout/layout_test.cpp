#include "parallel/layout/layout.hpp"

#include "base/random.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

namespace dist {
namespace {

TEST_CASE("values reach the ghosts of their states, all at once, one by one, and back") {
  const int seed = GENERATE(range(0, 30));
  const int ranks = std::array{1, 2, 3, 7, 13}[seed % 5];
  const auto numbering = seed % 2 == 0 ? Numbering::ascending : Numbering::ghosts_last;
  const auto kind = seed % 2 == 0 ? static_cast<ExchangeKind>(seed / 2 % 4) : ExchangeKind::halo;
  constexpr Index total = 200;
  const auto faults = run_ranks(
      ranks,
      [&](Comm& comm) {
        const Range own = block_of(total, comm.rank(), ranks);
        Random random(seed, comm.rank());
        std::vector<Index> read(seed % 3 == 0 ? 300 : 8);
        for (Index& state : read) state = static_cast<Index>(random.below(total));
        Group group(comm);
        Layout layout(group, static_cast<Index>(own.size()), read, kind, numbering);
        std::vector<Index> slots = read;
        layout.to_slots(slots);

        std::vector<Index> shared(layout.slots().count, -1), published = shared, even;
        for (Index state = 0; state < own.size(); ++state) {
          const auto number = static_cast<Index>(own.begin + state);
          shared[layout.slots().first_own + state] = number;
          if (number % 2 != 0) continue;
          published[layout.slots().first_own + state] = number;
          even.push_back(state);
        }
        layout.share(shared);
        const std::vector<Index> ghosts = layout.publish(even, std::span{published});
        int count = 0, returned = 0;
        for (std::size_t k = 0; k < read.size(); ++k) {
          count += shared[slots[k]] != read[k] || layout.state_at(slots[k]) != read[k];
          count += published[slots[k]] != (read[k] % 2 == 0 ? read[k] : -1);
        }
        layout.send_back(ghosts, std::span{published}, [&](Index slot, Index item) {
          count += item != shared[slot];
          ++returned;
        });
        return count + static_cast<int>(group.sum(returned) != group.sum(std::ssize(ghosts)));
      },
      {.strict = true});
  CHECK(faults == std::vector(ranks, 0));
}

}  // namespace
}  // namespace dist
