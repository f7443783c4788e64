#pragma once

#include "base/buffer.hpp"
#include "base/index.hpp"
#include "parallel/collective/all_to_all.hpp"

namespace dist::linear {

// Carries the entries of a vector to other ranks and back, always between the same places. Only
// ranks that have entries for each other trade messages. Every method is collective.
class Route {
 public:
  struct Place {
    int rank;
    Index index;
  };

  // Entry k goes to place_of(k).
  template <class PlaceOf>
  Route(Comm& comm, Index entries, const PlaceOf& place_of) : comm_(comm), near_(comm.size()) {
    std::vector<std::vector<Index>> far(comm.size());
    for (Index k = 0; k < entries; ++k) {
      const Place place = place_of(k);
      near_[place.rank].push_back(k);
      far[place.rank].push_back(place.index);
    }
    far_ = all_to_all(comm, std::move(far));
  }

  void there(std::span<const double> from, std::span<double> to) { carry(from, near_, to, far_); }
  void back(std::span<const double> from, std::span<double> to) { carry(from, far_, to, near_); }

 private:
  using Side = std::vector<std::vector<Index>>;  // the places, for each rank of the other side

  void carry(std::span<const double> from, const Side& sent, std::span<double> to,
             const Side& received) {
    std::size_t count = 0;
    for (int rank = 0; rank < comm_.size(); ++rank) {
      if (rank != comm_.rank()) count += sent[rank].size() + received[rank].size();
    }
    packed_.resize(count);
    double* next = packed_.data();
    std::vector<Request> requests;
    for (int step = 1; step < comm_.size(); ++step) {
      const int rank = comm_.rank_around(-step);
      const std::span parcel{next, received[rank].size()};
      next += parcel.size();
      if (!parcel.empty()) requests.push_back(comm_.start_recv(parcel, rank));
    }
    for (int step = 1; step < comm_.size(); ++step) {
      const int rank = comm_.rank_around(step);
      const std::span parcel{next, sent[rank].size()};
      for (const Index k : sent[rank]) *next++ = from[k];
      if (!parcel.empty()) requests.push_back(comm_.start_send(parcel, rank));
    }
    const Index* kept = sent[comm_.rank()].data();
    for (const Index k : received[comm_.rank()]) to[k] = from[*kept++];
    wait_all(requests);
    next = packed_.data();
    for (int step = 1; step < comm_.size(); ++step) {
      for (const Index k : received[comm_.rank_around(-step)]) to[k] = *next++;
    }
  }

  Comm& comm_;
  Side near_, far_;
  Scratch<double> packed_;
};

}  // namespace dist::linear
