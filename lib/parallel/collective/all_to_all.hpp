#pragma once

#include <functional>

#include "parallel/comm/comm.hpp"

namespace dist {

// How all_to_all_bytes() reaches the parts.
struct Parts {
  std::function<ConstBytes(int to)> outgoing;
  std::function<void(int to)> release;  // once it is sent
  std::function<Bytes(int from, std::size_t bytes)> make_room;
};

// Trades a part of any length with each other rank, and gathers a short note from every rank.
// Cost: log p rounds, which carry the sizes, the notes and the short parts, and one message for
// each long part.
void all_to_all_bytes(Comm& comm, const Parts& parts, ConstBytes note = {}, Bytes notes = {});

// outgoing[r], a vector or string, goes to rank r; result[r] came from rank r. Each outgoing part
// is freed once sent, so move `outgoing` in.
template <Items Container>
[[nodiscard]] std::vector<Container> all_to_all(Comm& comm, std::vector<Container> outgoing,
                                                ConstBytes note = {}, Bytes notes = {}) {
  std::vector<Container> incoming(comm.size());
  incoming[comm.rank()] = std::move(outgoing.at(comm.rank()));
  all_to_all_bytes(comm,
                   {[&](int to) { return bytes_of(outgoing.at(to)); },
                    [&](int to) { outgoing[to] = Container(); },
                    [&](int from, std::size_t bytes) {
                      incoming[from].resize(bytes / sizeof *incoming[from].data());
                      return writable_bytes_of(incoming[from]);
                    }},
                   note, notes);
  return incoming;
}

// The same, with what came joined end to end in rank order.
template <class T>
[[nodiscard]] std::vector<T> deliver(Comm& comm, std::vector<std::vector<T>> outgoing) {
  std::vector<T> all;
  for (std::vector<T>& part : all_to_all(comm, std::move(outgoing))) {
    if (all.empty()) all.swap(part);
    all.insert(all.end(), part.begin(), part.end());
    part = {};
  }
  return all;
}

}  // namespace dist
