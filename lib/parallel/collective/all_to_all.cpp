#include "parallel/collective/all_to_all.hpp"

#include "parallel/collective/detail/workspace.hpp"

namespace dist {
namespace {

using detail::copy_bytes;

// A record is a part's size, a note, and the part itself if it is short.
struct RecordFormat {
  std::size_t note_bytes;
  std::size_t longest_inside;

  std::size_t head() const { return sizeof(std::size_t) + note_bytes; }
  std::size_t inside(std::size_t part_bytes) const {
    return part_bytes <= longest_inside ? part_bytes : 0;
  }
  static std::size_t part_bytes(ConstBytes record) {
    std::size_t bytes = 0;
    std::memcpy(&bytes, record.data(), sizeof bytes);
    return bytes;
  }
};

// Bruck and others (1997). Record k travels k ranks around the ring, by the powers of two in k.
// Returns the records that came, each from that many ranks back.
std::vector<ConstBytes> route_records(Comm& comm, const Parts& parts, ConstBytes note,
                                      const RecordFormat& format) {
  const auto ranks = static_cast<unsigned>(comm.size());
  const std::size_t longest = (format.head() + format.longest_inside) * (ranks / 2);
  detail::Workspace& workspace = detail::Workspace::of(comm);
  const Bytes packed = workspace.partial(longest);
  Bytes room = workspace.incoming(longest * std::bit_width(ranks - 1));
  std::vector<ConstBytes> records(ranks);
  for (unsigned hop = 1; hop < ranks; hop *= 2) {
    std::size_t used = 0;
    const auto pack = [&](ConstBytes bytes) {
      copy_bytes(bytes, packed.subspan(used));
      used += bytes.size();
    };
    for (unsigned k = hop; k < ranks; k = (k + 1) | hop) {
      pack(records[k]);
      if (!records[k].empty()) continue;
      const ConstBytes part = parts.outgoing(comm.rank_around(static_cast<int>(k)));
      pack(bytes_of(std::array{part.size()}));
      pack(note);
      pack(part.first(format.inside(part.size())));
    }
    const auto distance = static_cast<int>(hop);
    ConstBytes came =
        comm.send_recv_up_to(packed.first(used), comm.rank_around(distance), room.first(longest),
                             comm.rank_around(-distance), Tag::collective);
    room = room.subspan(came.size());
    for (unsigned k = hop; k < ranks; k = (k + 1) | hop) {
      records[k] = came.first(format.head() + format.inside(RecordFormat::part_bytes(came)));
      came = came.subspan(records[k].size());
    }
  }
  return records;
}

}  // namespace

void all_to_all_bytes(Comm& comm, const Parts& parts, ConstBytes note, Bytes notes) {
  // Forwarding this much in all costs less than a message to each rank.
  constexpr std::size_t routed_bytes = 64 << 10;
  // A rank holds about this much twice over.
  constexpr std::size_t bytes_under_way = 8 << 20;
  const auto note_of = [&](int rank) { return notes.subspan(rank * note.size(), note.size()); };
  copy_bytes(note, note_of(comm.rank()));
  if (comm.size() == 1) return;

  const RecordFormat format{note.size(), routed_bytes / comm.size()};
  const std::vector<ConstBytes> records = route_records(comm, parts, note, format);
  std::vector<Request> requests;
  std::size_t under_way = 0;
  for (int k = 1, released = 0; k < comm.size(); ++k) {
    const int to = comm.rank_around(k), from = comm.rank_around(-k);
    copy_bytes(records[k].subspan(sizeof(std::size_t), note.size()), note_of(from));
    const Bytes in = parts.make_room(from, RecordFormat::part_bytes(records[k]));
    const ConstBytes out = parts.outgoing(to);
    copy_bytes(records[k].subspan(format.head()), in);
    if (in.size() > format.longest_inside)
      requests.push_back(comm.start_recv(in, from, Tag::collective));
    if (out.size() > format.longest_inside)
      requests.push_back(comm.start_send(out, to, Tag::collective));
    under_way += out.size();
    if (under_way < bytes_under_way && k + 1 < comm.size()) continue;
    wait_all(requests);
    requests.clear();
    under_way = 0;
    while (released < k) parts.release(comm.rank_around(++released));
  }
}

}  // namespace dist
