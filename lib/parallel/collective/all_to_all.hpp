#pragma once

#include "parallel/comm/comm.hpp"

namespace dist {

// outgoing[r], a vector or string of any length, goes to rank r; result[r] came from rank r.
// Cost: p - 1 rounds. Each outgoing part is freed once sent, so move `outgoing` in.
template <Items Container>
[[nodiscard]] std::vector<Container> all_to_all(Comm& comm, std::vector<Container> outgoing) {
  std::vector<Container> incoming(comm.size());
  incoming[comm.rank()] = std::move(outgoing.at(comm.rank()));
  for (int step = 1; step < comm.size(); ++step) {
    const int to = comm.rank_around(step);
    const int from = comm.rank_around(-step);
    const Container part = std::move(outgoing.at(to));
    const std::size_t count_out = part.size();
    std::size_t count_in = 0;
    comm.send_recv(std::span{&count_out, 1}, to, std::span{&count_in, 1}, from, Tag::collective);
    incoming[from].resize(count_in);
    comm.send_recv(part, count_out > 0 ? std::optional(to) : std::nullopt, incoming[from],
                   count_in > 0 ? std::optional(from) : std::nullopt, Tag::collective);
  }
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
