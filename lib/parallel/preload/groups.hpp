#pragma once

// What is kept with each of the program's communicators, as an MPI attribute.

#include <mpi.h>

#include <optional>

#include "parallel/collective/detail/window.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::preload {

// All ranks make the same calls on a communicator, so all reach the same decisions here.
class Group {
 public:
  // Null for an intercommunicator, a single rank, an invalid handle, or while not serving.
  static Group* of(MPI_Comm handle);
  // Every rank of MPI_COMM_WORLD must call these.
  static void start_serving();
  static void stop_serving();

  int rank() const { return rank_; }
  int size() const { return size_; }

  // Our own ranks for this call, or null if the library is to make it. Setting them up costs as
  // much as hundreds of short calls. So unless it is `urgent`, a communicator other than
  // MPI_COMM_WORLD has to be used a few times first.
  Comm* comm(bool urgent) { return comm_ ? &*comm_ : set_up(urgent); }
  // The same, but also null unless all ranks share one window.
  Comm* comm_on_one_node() {
    return comm(false) != nullptr && window_ != nullptr ? &*comm_ : nullptr;
  }
  detail::Window& window() { return *window_; }

  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

 private:
  explicit Group(MPI_Comm handle);
  static Group* look_up(MPI_Comm handle);
  Comm* set_up(bool urgent);

  MPI_Comm handle_;
  int rank_ = 0;
  int size_ = 0;
  int calls_ = 0;
  bool is_refused_ = false;
  std::optional<Comm> comm_;
  detail::Window* window_ = nullptr;
};

}  // namespace dist::preload
