#include "parallel/comm/threads/mailbox.hpp"

#include <algorithm>
#include <thread>

#include "parallel/comm/spin.hpp"

namespace dist::threads {
namespace {

bool accepts(const Address& wanted, const Address& sent) {
  return wanted.group == sent.group && (wanted.from == any_rank || wanted.from == sent.from) &&
         (wanted.tag == Tag::any || wanted.tag == sent.tag);
}

template <class Match>
Transfer* take_first(std::vector<Transfer*>& queue, const Match& match) {
  const auto found = std::find_if(queue.begin(), queue.end(), match);
  if (found == queue.end()) return nullptr;
  Transfer* transfer = *found;
  queue.erase(found);
  return transfer;
}

// It is held for some nanoseconds, and a thread that sleeps on it loses microseconds.
std::unique_lock<std::mutex> locked(std::mutex& mutex) {
  if (spin_until([&] { return mutex.try_lock(); }, 100)) return {mutex, std::adopt_lock};
  return std::unique_lock(mutex);
}

}  // namespace

void Transfer::complete() {
  State expected = State::matched;
  if (state.compare_exchange_strong(expected, State::copying)) {
    if (source.size() <= target.size()) std::copy(source.begin(), source.end(), target.begin());
    state.store(State::done);
  }
  while (!spin_until([&] { return state.load() == State::done; }, 100)) std::this_thread::yield();
}

Transfer* Mailbox::fresh() {
  if (spare_.empty()) return &pool_.emplace_back();
  Transfer* transfer = spare_.back();
  spare_.pop_back();
  transfer->state = Transfer::State::unmatched;
  return transfer;
}

Transfer* Mailbox::post_send(const Address& address, int to, ConstBytes data, bool buffer) {
  const std::unique_lock lock = locked(mutex_);
  Transfer* waiting = take_first(receives_, [&](auto* t) { return accepts(t->address, address); });
  Transfer* transfer = waiting != nullptr ? waiting : fresh();
  if (buffer) {
    transfer->buffered.assign(data.begin(), data.end());
    data = transfer->buffered;
  } else {
    ++transfer->holders;
  }
  transfer->source = data;
  if (waiting != nullptr) {
    transfer->state = Transfer::State::matched;
  } else {
    transfer->address = address;
    transfer->to = to;
    sends_.push_back(transfer);
  }
  return buffer ? nullptr : transfer;
}

Transfer* Mailbox::post_recv(const Address& address, int to, Bytes data) {
  const std::unique_lock lock = locked(mutex_);
  Transfer* waiting = take_first(sends_, [&](auto* t) { return accepts(address, t->address); });
  Transfer* transfer = waiting != nullptr ? waiting : fresh();
  ++transfer->holders;
  transfer->target = data;
  if (waiting != nullptr) {
    transfer->state = Transfer::State::matched;
  } else {
    transfer->address = address;
    transfer->to = to;
    receives_.push_back(transfer);
  }
  return transfer;
}

std::optional<Envelope> Mailbox::peek(const Address& wanted) {
  const std::unique_lock lock = locked(mutex_);
  for (const Transfer* send : sends_) {
    if (accepts(wanted, send->address)) {
      return Envelope{send->address.from, send->address.tag, send->source.size()};
    }
  }
  return std::nullopt;
}

void Mailbox::release(Transfer* transfer) {
  const std::unique_lock lock = locked(mutex_);
  if (transfer->matched()) {
    transfer->complete();
  } else {
    std::erase(sends_, transfer);
    std::erase(receives_, transfer);
  }
  if (--transfer->holders == 0) spare_.push_back(transfer);
}

}  // namespace dist::threads
