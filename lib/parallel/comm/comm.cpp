#include "parallel/comm/comm.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/error.hpp"

namespace dist {

Request& Request::operator=(Request&& other) noexcept {
  std::swap(transport_, other.transport_);
  std::swap(profile_, other.profile_);
  std::swap(ticket_, other.ticket_);
  std::swap(expected_, other.expected_);
  return *this;
}

void Request::wait() {
  if (transport_ != nullptr) finish();
}

std::size_t Request::finish() {
  const std::size_t received =
      Profile::waiting(profile_, [&] { return transport_->wait(ticket_); });
  const Transport& transport = *std::exchange(transport_, nullptr);
  if (!expected_ || received == expected_->bytes ||
      (expected_->may_be_shorter && received < expected_->bytes))
    return received;
  throw RunError(
      "lengths differ",
      fmt::format("rank {} expected {} bytes from {}, which sent {}", transport.rank(),
                  expected_->bytes,
                  expected_->from == any_rank ? "a rank" : fmt::format("rank {}", expected_->from),
                  received == Transport::too_long ? "more" : std::to_string(received)));
}

void wait_all(std::span<Request> requests) {
  for (Request& request : requests) request.wait();
}

Comm::Comm(std::unique_ptr<Transport> transport)
    : Comm(std::move(transport), std::make_shared<Family>()) {
  on_warning([](std::string_view message) { fmt::print(stderr, "warning: {}\n", message); });
}

Comm::Comm(std::unique_ptr<Transport> transport, std::shared_ptr<Family> family)
    : transport_(std::move(transport)), family_(std::move(family)), rank_(transport_->rank()) {
  std::unordered_map<int, int> numbers;
  for (int rank = 0; rank < transport_->size(); ++rank) {
    const auto [entry, is_new] = numbers.try_emplace(transport_->place(rank).node, node_count_);
    if (is_new) ++node_count_;
    nodes_.push_back(entry->second);
  }
}

int Comm::ranks_on_my_node() const {
  return static_cast<int>(std::count(nodes_.begin(), nodes_.end(), nodes_[rank_]));
}

Comm Comm::split(int color) { return {transport_->split(color), family_}; }

Comm Comm::duplicate() { return {transport_->duplicate(), family_}; }

Request Comm::start_send_bytes(ConstBytes data, int to, Tag tag) {
  check_rank(to);
  count_sent(data.size());
  return {*transport_, profile(), transport_->start_send(data, to, tag), std::nullopt};
}

Request Comm::start_recv_bytes(Bytes data, int from, Tag tag) {
  if (from != any_rank) check_rank(from);
  return {*transport_, profile(), transport_->start_recv(data, from, tag),
          Request::Expected{from, data.size()}};
}

void Comm::send_recv_bytes(ConstBytes out, std::optional<int> to, Bytes in, std::optional<int> from,
                           Tag tag) {
  Request sending = to ? start_send_bytes(out, *to, tag) : Request{};
  if (from) start_recv_bytes(in, *from, tag).wait();
  sending.wait();
}

Bytes Comm::send_recv_up_to(ConstBytes out, int to, Bytes room, int from, Tag tag) {
  Request receiving = start_recv_bytes(room, from, tag);
  receiving.expected_->may_be_shorter = true;
  Request sending = start_send_bytes(out, to, tag);
  const std::size_t received = receiving.finish();
  sending.wait();
  return room.first(received);
}

void Comm::check_rank(int other) const {
  if (0 <= other && other < size()) return;
  throw std::out_of_range(fmt::format("there is no rank {} in a group of {}", other, size()));
}

}  // namespace dist
