#include "learn/server/server.hpp"

#include "learn/objectives/kernels.hpp"

namespace dist::ps {

Server::Server(Channels& channels, Roles roles, const Sharding& sharding, Clock staleness,
               const learn::Optimizer& optimizer, std::span<float> shard)
    : channels_(channels),
      roles_(roles),
      sharding_(sharding),
      staleness_(staleness),
      optimizer_(optimizer),
      shard_(shard),
      clients_(roles.workers) {}

void Server::serve() {
  for (Client& client : clients_)
    client.pulls = client.answers = client.pushes = client.applied = 0;
  Gate gate(roles_.workers, staleness_);
  while (!gate.all_left()) {
    receive(channels_.requests.probe(any_rank, Tag::any), gate);
    apply_updates(gate);
    for (int worker = 0; worker < roles_.workers; ++worker) {
      const Client& client = clients_[worker];
      if (client.answers < client.pulls && gate.admits(client.answers)) answer(worker, gate);
    }
  }
}

void Server::receive(const Envelope& message, Gate& gate) {
  const int worker = message.from - roles_.first_worker;
  Client& client = clients_[worker];
  const auto take = [&](auto& items) {
    items.resize(message.bytes / sizeof(items[0]));
    channels_.requests.recv(items, message.from, message.tag);
  };
  if (message.tag == pull_tag) {
    auto& slots = client.turns[client.pulls++ % 2].slots;
    take(slots);
    sharding_.keys_to_slots(message.from, slots);
  } else if (message.tag == push_tag) {
    Turn& turn = client.turns[client.pushes++ % 2];
    wait_all(turn.sends);  // the worker has used this answer, so its buffer is free
    take(turn.values);
    gate.advance(worker);
  } else {
    channels_.requests.recv(Bytes{}, message.from, message.tag);
    gate.leave(worker);
  }
}

// At staleness 0, a clock's updates wait for each other and go in rank order, so that runs repeat.
void Server::apply_updates(const Gate& gate) {
  const Clock ready = staleness_ == 0 ? gate.slowest() : unbounded;
  for (Client& client : clients_) {
    if (client.applied >= std::min(client.pushes, ready)) continue;
    const Turn& turn = client.turns[client.applied++ % 2];
    optimizer_.apply(learn::Side::server, turn.slots, turn.values, shard_);
  }
}

void Server::answer(int worker, const Gate& gate) {
  Client& client = clients_[worker];
  const Clock clock = client.answers++;
  Turn& turn = client.turns[clock % 2];
  const std::size_t width = optimizer_.width();
  turn.values.resize(turn.slots.size() * width);
  learn::with_outputs(width, [&](auto items) {
    float* value = turn.values.data();
    for (const learn::Key slot : turn.slots)
      value = std::copy_n(&shard_[slot * items], +items, value);
  });
  turn.receipt = {.lag = gate.lag(worker, clock), .own_updates = client.applied};
  const int rank = roles_.first_worker + worker;
  turn.sends = {channels_.answers.start_send(std::span{&turn.receipt, 1}, rank),
                channels_.answers.start_send(turn.values, rank)};
}

}  // namespace dist::ps
