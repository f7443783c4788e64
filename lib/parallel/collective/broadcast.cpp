#include "parallel/collective/broadcast.hpp"

#include <stdexcept>

#include "parallel/collective/detail/workspace.hpp"

namespace dist {
namespace {

// Beyond this, sending every byte about twice beats sending all of them log2 p times.
constexpr std::size_t tree_bytes = 512 << 10;
constexpr int tree_ranks = 4;

// Ranks renumbered so that the root is at place 0.
struct Places {
  Comm& comm;
  int root;

  int mine() const { return comm.rank_around(-root); }
  int rank_at(int place) const { return (place + root) % comm.size(); }
};

// Walks a binomial tree. share(first, last) is what the places first, ..., last - 1 need.
template <class Share>
void descend_tree(const Places& places, const Share& share) {
  Comm& comm = places.comm;
  const int place = places.mine();
  const auto subtree = [&](int top, int width) {
    return share(top, std::min(top + width, comm.size()));
  };
  int width = 1;
  while (width < comm.size() && (place & width) == 0) width *= 2;
  if (place > 0) comm.recv(subtree(place, width), places.rank_at(place - width), Tag::collective);
  for (width /= 2; width > 0; width /= 2) {
    const int child = place + width;
    if (child < comm.size())
      comm.send(subtree(child, width), places.rank_at(child), Tag::collective);
  }
}

// p - 1 rounds, all at the root.
void broadcast_linear(const Places& places, Bytes data) {
  Comm& comm = places.comm;
  if (places.mine() > 0) return comm.recv(data, places.root, Tag::collective);
  for (int place = 1; place < comm.size(); ++place) {
    comm.send(data, places.rank_at(place), Tag::collective);
  }
}

// ceil(log2 p) rounds of all the data.
void broadcast_binomial(const Places& places, Bytes data) {
  descend_tree(places, [data](int /*first*/, int /*last*/) { return data; });
}

// Van de Geijn's: ceil(log2 p) + p - 1 rounds, in which a rank sends under twice the data.
void broadcast_scatter_allgather(const Places& places, Bytes data) {
  Comm& comm = places.comm;
  const int ranks = comm.size();
  const auto share = [&](int first, int last) {
    return detail::blocks(data, 1, first, last, ranks);
  };
  descend_tree(places, share);

  // A ring that is cut at the root, which has everything.
  const int place = places.mine();
  const auto to = place + 1 < ranks ? std::optional{comm.rank_around(+1)} : std::nullopt;
  const auto from = place > 0 ? std::optional{comm.rank_around(-1)} : std::nullopt;
  for (int step = 0; step < ranks - 1; ++step) {
    const int going = (place - step + ranks) % ranks;
    const int coming = (going - 1 + ranks) % ranks;
    comm.send_recv(share(going, going + 1), to, share(coming, coming + 1), from, Tag::collective);
  }
}

}  // namespace

void broadcast_bytes(Comm& comm, Bytes data, int root, Broadcast algorithm) {
  if (root < 0 || root >= comm.size()) throw std::out_of_range("broadcast: the root is no rank");
  const Places places{comm, root};
  switch (algorithm) {
    case Broadcast::linear: return broadcast_linear(places, data);
    case Broadcast::binomial: return broadcast_binomial(places, data);
    case Broadcast::scatter_allgather: return broadcast_scatter_allgather(places, data);
    case Broadcast::automatic:
      if (comm.size() <= tree_ranks || detail::is_short(data.size(), tree_bytes)) {
        return broadcast_binomial(places, data);
      }
      broadcast_binomial(places, {});
      return broadcast_scatter_allgather(places, data);
  }
}

}  // namespace dist
