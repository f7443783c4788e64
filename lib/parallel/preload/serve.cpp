#include "parallel/preload/serve.hpp"

#include <array>
#include <climits>
#include <cmath>

#include "parallel/collective/allreduce.hpp"
#include "parallel/collective/in_window.hpp"
#include "parallel/comm/mpi/transport.hpp"
#include "parallel/preload/datatypes.hpp"

namespace dist::preload {
namespace {

struct Sizes {
  std::size_t least;
  std::size_t most;

  bool hold(std::size_t bytes) const { return least <= bytes && bytes <= most; }
};

// Where the window beats Open MPI 4.1, in `./dev bench allreduce`. The library's root leaves a
// shorter broadcast without waiting for the others, and it moves long messages with one copy where
// the window takes two. For the same reasons its MPI_Reduce is never beaten.
constexpr Sizes broadcast_sizes{512, 8 << 10};
constexpr Sizes allgather_sizes{1, 32 << 10};

Bytes bytes_at(void* address, std::size_t size) { return {static_cast<std::byte*>(address), size}; }

ConstBytes input_of(const void* in, const void* out, std::size_t size) {
  return {static_cast<const std::byte*>(in == MPI_IN_PLACE ? out : in), size};
}

// A buffer as plain bytes. One rank may describe with a derived type what another gives as plain
// items, so a derived type cannot be left to the library in a broadcast or an allgather.
class Packed {
 public:
  Packed(const void* address, int count, MPI_Datatype type, bool is_read)
      : address_(const_cast<void*>(address)),
        count_(count),
        type_(type),
        bytes_(bytes_at(address_, bytes_in(count, type))) {
    if (is_contiguous(type)) return;
    copy_.resize(bytes_.size());
    bytes_ = copy_;
    int position = 0;
    if (is_read)
      mpi::check(PMPI_Pack(address, count, type, copy_.data(), size(), &position, MPI_COMM_SELF));
  }

  Bytes bytes() const { return bytes_; }
  void write_back() const {
    int position = 0;
    if (copy_.empty()) return;
    mpi::check(
        PMPI_Unpack(copy_.data(), size(), &position, address_, count_, type_, MPI_COMM_SELF));
  }

 private:
  int size() const { return static_cast<int>(copy_.size()); }

  void* address_;
  int count_;
  MPI_Datatype type_;
  Bytes bytes_;
  std::vector<std::byte> copy_;
};

// Up to this length, an allreduce is checked on a copy.
constexpr std::size_t copied_bytes = 256;

// Whether a NaN is among the numbers, or, if that counts too, a -0.
template <class T>
bool has_order_dependent(ConstBytes bytes, bool counts_minus_zero) {
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  const Bits minus_zero = counts_minus_zero ? std::bit_cast<Bits>(-T{0}) : ~Bits{0};
  Bits found = 0;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(T)) {
    T number;
    std::memcpy(&number, bytes.data() + at, sizeof(T));
    found |= Bits{std::isnan(number)} | Bits{std::bit_cast<Bits>(number) == minus_zero};
  }
  return found != 0;
}

// Returns false on all ranks, with `out` untouched, if the library's order could give other bits.
template <class T>
bool allreduce_unless_order_matters(Comm& comm, ConstBytes in, Bytes out,
                                    const ServedReduction& served) {
  const bool is_doubtful =
      has_order_dependent<T>(in, served.agreement == Agreement::between_numbers);
  if (in.size() > copied_bytes) {
    if (allreduce(comm, int{is_doubtful}, Max{}) != 0) return false;
    allreduce_bytes(comm, in, out, served.reduction);
    return true;
  }
  // Our operators keep a NaN, so one tells all ranks without a further round.
  std::array<T, copied_bytes / sizeof(T)> numbers;
  const Bytes copy = bytes_at(numbers.data(), in.size());
  std::ranges::copy(in, copy.begin());
  if (is_doubtful) numbers[0] = std::numeric_limits<T>::quiet_NaN();
  allreduce_bytes(comm, copy, copy, served.reduction);
  if (has_order_dependent<T>(copy, false)) return false;
  std::ranges::copy(copy, out.begin());
  return true;
}

}  // namespace

bool serve_allreduce(Group& group, const void* in, void* out, int count, MPI_Datatype type,
                     MPI_Op op) {
  // Open MPI lets a single item be reduced onto itself.
  if (count <= 0 || out == MPI_IN_PLACE || out == nullptr || in == nullptr ||
      (in == out && count > 1))
    return false;
  const std::optional<ServedReduction> served = find_reduction(type, op);
  if (!served) return false;
  const std::size_t size = served->type_size * count;
  const bool is_checked =
      served->agreement == Agreement::between_numbers ||
      (served->agreement == Agreement::on_two_ranks && group.size() == 2 && size <= copied_bytes);
  // The same arguments must give the same bits at the first call as at the hundredth.
  Comm* comm = group.comm(!is_checked && served->agreement != Agreement::always);
  if (comm == nullptr) return false;
  const ConstBytes input = input_of(in, out, size);
  if (is_checked) {
    const bool is_double = served->reduction.item_size == sizeof(double);
    return (is_double ? allreduce_unless_order_matters<double>
                      : allreduce_unless_order_matters<float>)(*comm, input, bytes_at(out, size),
                                                               *served);
  }
  allreduce_bytes(*comm, input, bytes_at(out, size), served->reduction);
  return true;
}

bool serve_broadcast(Group& group, void* data, int count, MPI_Datatype type, int root) {
  if (root < 0 || root >= group.size() || data == MPI_IN_PLACE) return false;
  Comm* comm = broadcast_sizes.hold(bytes_in(count, type)) ? group.comm_on_one_node() : nullptr;
  if (comm == nullptr) return false;
  const Packed items(data, count, type, root == group.rank());
  detail::broadcast_in_window(*comm, group.window(), items.bytes(), root);
  if (root != group.rank()) items.write_back();
  return true;
}

bool serve_allgather(Group& group, const void* in, int in_count, MPI_Datatype in_type, void* out,
                     int out_count, MPI_Datatype out_type) {
  const std::size_t block = bytes_in(out_count, out_type);
  const bool is_in_place = in == MPI_IN_PLACE;
  if (out == MPI_IN_PLACE || (!is_in_place && bytes_in(in_count, in_type) != block)) return false;
  const bool is_ours = allgather_sizes.hold(block) && block * group.size() <= INT_MAX;
  Comm* comm = is_ours ? group.comm_on_one_node() : nullptr;
  if (comm == nullptr) return false;
  const Packed all(out, out_count * group.size(), out_type, is_in_place);
  const Packed mine(in, is_in_place ? 0 : in_count, is_in_place ? MPI_BYTE : in_type, true);
  detail::allgather_in_window(
      *comm, group.window(),
      is_in_place ? all.bytes().subspan(block * group.rank(), block) : mine.bytes(), all.bytes());
  all.write_back();
  return true;
}

bool serve_barrier(Group& group) {
  Comm* comm = group.comm_on_one_node();
  if (comm == nullptr) return false;
  barrier(*comm);
  return true;
}

}  // namespace dist::preload
