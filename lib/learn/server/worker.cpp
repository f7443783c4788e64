#include "learn/server/worker.hpp"

#include <thread>

#include "base/stopwatch.hpp"

namespace dist::ps {

Worker::Worker(Channels& channels, Roles roles, const Sharding& sharding, int outputs,
               learn::Optimizer& optimizer, learn::Batches& batches, Straggler straggler,
               Random random)
    : channels_(channels),
      roles_(roles),
      sharding_(sharding),
      outputs_(outputs),
      optimizer_(optimizer),
      batches_(batches),
      straggler_(straggler),
      random_(random) {
  copy_.assign(sharding.keys() * optimizer.width(), 0.0F);
}

void Worker::work(Clock clocks, WorkerTally& tally) {
  if (clocks > 0) pull(turns_[0]);
  for (Clock clock = 0; clock < clocks; ++clock) {
    Turn& turn = turns_[clock % 2];
    wait_all(turn.pulls);
    wait_all(turn.pushes);  // those of two clocks ago, whose buffer is needed again
    // The delay stands for slow computing, so it starts after the answer has come. Otherwise it
    // would overlap with the wait for the other workers.
    if (random_.uniform() < straggler_.probability) {
      const Stopwatch asleep;
      std::this_thread::sleep_for(std::chrono::duration<double>(straggler_.delay_seconds));
      tally.sleep_seconds += asleep.seconds();
    }

    const Stopwatch computing;
    tally.reads_by_staleness[refresh_copy(clock)] += 1;
    if (clock + 1 < clocks) pull(turns_[(clock + 1) % 2]);
    turn.update.resize(turn.batch.keys.size() * outputs_);
    optimizer_.compute(turn.batch, copy_, turn.update);
    tally.compute_seconds += computing.seconds();
    push(turn);
  }
  for (int server = 0; server < roles_.servers; ++server) {
    turns_[0].pushes.push_back(channels_.requests.start_send(Bytes{}, server, leave_tag));
  }
  for (Turn& turn : turns_) wait_all(turn.pushes);
}

void Worker::pull(Turn& turn) {
  turn.batch = batches_.next();
  const auto keys = turn.batch.keys;
  turn.cuts.assign(1, 0);
  for (int server = 0; server < roles_.servers; ++server) {
    const std::int64_t end = sharding_.keys_at(server).end;
    turn.cuts.push_back(std::ranges::lower_bound(keys, end) - keys.begin());
  }
  turn.receipts.resize(roles_.servers);
  turn.answer.resize(keys.size() * optimizer_.width());
  turn.pulls.clear();
  for (int server = 0; server < roles_.servers; ++server) {
    const auto answer = turn.part(std::span(turn.answer), server, optimizer_.width());
    turn.pulls.push_back(
        channels_.answers.start_recv(std::span{&turn.receipts[server], 1}, server));
    turn.pulls.push_back(channels_.answers.start_recv(answer, server));
    turn.pulls.push_back(channels_.requests.start_send(turn.part(keys, server), server, pull_tag));
  }
}

// Returns how stale the copy now is.
Clock Worker::refresh_copy(Clock clock) {
  const Turn& turn = turns_[clock % 2];
  const auto keys = turn.batch.keys;
  const std::size_t width = optimizer_.width();
  for (std::size_t k = 0; k < width; ++k) {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      copy_[keys[i] * width + k] = turn.answer[i * width + k];
    }
  }

  const Turn& previous = turns_[(clock + 1) % 2];
  Clock lag = 0;
  for (int server = 0; server < roles_.servers; ++server) {
    lag = std::max(lag, turn.receipts[server].lag);
    // A worker reads its own writes, and an answer may have left before the last of them came.
    if (turn.receipts[server].own_updates == clock) continue;
    optimizer_.apply(learn::Side::worker, previous.part(previous.batch.keys, server),
                     previous.part(std::span(previous.update), server, outputs_), copy_);
  }
  return lag;
}

void Worker::push(Turn& turn) {
  turn.pushes.clear();
  for (int server = 0; server < roles_.servers; ++server) {
    const auto update = turn.part(std::span(turn.update), server, outputs_);
    turn.pushes.push_back(channels_.requests.start_send(update, server, push_tag));
  }
}

}  // namespace dist::ps
