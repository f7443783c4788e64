#pragma once

#include <array>
#include <span>
#include <vector>

#include "learn/optimizers/optimizer.hpp"
#include "learn/server/protocol.hpp"
#include "learn/server/sharding.hpp"

namespace dist::ps {

// Serves this rank's shard of the table.
class Server {
 public:
  Server(Channels& channels, Roles roles, const Sharding& sharding, Clock staleness,
         const learn::Optimizer& optimizer, std::span<float> shard);

  // Returns when every worker has left. All updates are then applied, and all answers delivered.
  void serve();

 private:
  // One clock of one worker, from its pull to its push.
  struct Turn {
    Scratch<learn::Key> slots;
    Scratch<float> values;  // the answer, and then the update
    Receipt receipt;
    std::array<Request, 2> sends;
  };
  // A worker has at most two turns open: the one that it computes and the next.
  struct Client {
    std::array<Turn, 2> turns;
    Clock pulls = 0;
    Clock answers = 0;
    Clock pushes = 0;
    Clock applied = 0;
  };

  void receive(const Envelope& message, Gate& gate);
  void apply_updates(const Gate& gate);
  void answer(int worker, const Gate& gate);

  Channels& channels_;
  Roles roles_;
  const Sharding& sharding_;
  Clock staleness_;
  const learn::Optimizer& optimizer_;
  std::span<float> shard_;
  std::vector<Client> clients_;
};

}  // namespace dist::ps
