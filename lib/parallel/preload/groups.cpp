#include "parallel/preload/groups.hpp"

#include <atomic>
#include <numeric>

#include "parallel/collective/in_window.hpp"
#include "parallel/comm/mpi/transport.hpp"

namespace dist::preload {
namespace {

constexpr int calls_before_set_up = 16;
// Each takes up to three of the library's communicators, of which MPICH has 2,048, and a window.
constexpr int most_groups = 64;

std::atomic<int> groups_set_up = 0;
// Grows whenever a communicator is freed, since the library may then use its handle again.
std::atomic<std::uint64_t> generation = 1;
std::atomic<bool> is_serving = false;

struct Recent {
  MPI_Comm handle{};
  Group* group = nullptr;
  std::uint64_t generation = 0;
};
[[gnu::tls_model("initial-exec")]] thread_local Recent recent;

int on_free(MPI_Comm /*handle*/, int /*key*/, void* group, void* /*unused*/) {
  ++generation;
  delete static_cast<Group*>(group);
  return MPI_SUCCESS;
}

int attribute_key() {
  static const int key = [] {
    int made = MPI_KEYVAL_INVALID;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &made, nullptr);
    return made;
  }();
  return key;
}

// Nothing is known of a process that was spawned or connected to. Every member gets the same
// answer.
bool is_within_world(MPI_Comm handle) {
  MPI_Group members = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  PMPI_Comm_group(handle, &members);
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  int size = 0;
  PMPI_Group_size(members, &size);
  std::vector<int> ranks(size), in_world(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  PMPI_Group_translate_ranks(members, size, ranks.data(), world, in_world.data());
  PMPI_Group_free(&members);
  PMPI_Group_free(&world);
  return std::ranges::count(in_world, MPI_UNDEFINED) == 0;
}

}  // namespace

Group* Group::of(MPI_Comm handle) {
  const std::uint64_t now = generation.load(std::memory_order_acquire);
  if (recent.handle != handle || recent.generation != now) {
    Group* group = look_up(handle);
    if (group == nullptr) return nullptr;
    recent = {handle, group, now};
  }
  return recent.group;
}

void Group::start_serving() { is_serving = true; }

void Group::stop_serving() {
  if (of(MPI_COMM_WORLD) != nullptr) PMPI_Comm_delete_attr(MPI_COMM_WORLD, attribute_key());
  is_serving = false;
  ++generation;
}

Group* Group::look_up(MPI_Comm handle) {
  if (!is_serving || handle == MPI_COMM_NULL || handle == MPI_Comm{}) return nullptr;
  void* group = nullptr;
  int found = 0;
  if (PMPI_Comm_get_attr(handle, attribute_key(), static_cast<void*>(&group), &found) !=
      MPI_SUCCESS)
    return nullptr;
  if (found != 0) return static_cast<Group*>(group);

  int is_inter = 0;
  int size = 0;
  PMPI_Comm_test_inter(handle, &is_inter);
  PMPI_Comm_size(handle, &size);
  if (is_inter != 0 || size < 2) return nullptr;
  auto* made = new Group(handle);
  PMPI_Comm_set_attr(handle, attribute_key(), made);
  return made;
}

Group::Group(MPI_Comm handle) : handle_(handle) {
  PMPI_Comm_rank(handle, &rank_);
  PMPI_Comm_size(handle, &size_);
}

Group::~Group() {
  if (comm_) --groups_set_up;
}

Comm* Group::set_up(bool urgent) {
  const bool is_world = handle_ == MPI_COMM_WORLD;
  if (is_refused_ || (!urgent && !is_world && ++calls_ < calls_before_set_up)) return nullptr;
  is_refused_ = !is_world && !is_within_world(handle_);
  if (is_refused_) return nullptr;
  int has_room = is_world || groups_set_up < most_groups ? 1 : 0;
  mpi::check(PMPI_Allreduce(MPI_IN_PLACE, &has_room, 1, MPI_INT, MPI_MIN, handle_));
  is_refused_ = has_room == 0;
  if (is_refused_) return nullptr;

  // Whatever the program's threads, this one has nothing else to do while it waits.
  comm_ = mpi::group_of(handle_, Threading::single);
  ++groups_set_up;
  if (comm_->node_count() == 1) {
    std::optional<detail::Window>& window = detail::levels_of(*comm_).window;
    if (window) window_ = &*window;
  }
  return &*comm_;
}

}  // namespace dist::preload
