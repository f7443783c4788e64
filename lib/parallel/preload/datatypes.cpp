#include "parallel/preload/datatypes.hpp"

#include <algorithm>
#include <functional>
#include <type_traits>
#include <vector>

namespace dist::preload {
namespace {

struct Entry {
  MPI_Datatype type;
  std::vector<std::pair<MPI_Op, ServedReduction>> ops;
};

// Unsigned arithmetic wraps, and gives a signed type the same bits.
struct WrappingSum {
  static constexpr bool commutative = true;
  template <class T>
  T operator()(T left, T right) const {
    return static_cast<T>(unsigned{left} + right);
  }
};

struct WrappingProd {
  static constexpr bool commutative = true;
  template <class T>
  T operator()(T left, T right) const {
    return static_cast<T>(unsigned{left} * right);
  }
};

template <class Function>
struct Commuting {
  static constexpr bool commutative = true;
  template <class T>
  T operator()(T left, T right) const {
    return static_cast<T>(Function()(left, right));
  }
};

template <class Item, class Op>
void add(Entry& entry, MPI_Op op, Agreement agreement, std::size_t items = 1) {
  static constexpr Op instance;
  entry.ops.push_back({op, {reduction_of<Item>(instance), items * sizeof(Item), agreement}});
}

template <class T>
Entry real(MPI_Datatype type) {
  Entry entry{type};
  add<T, Sum>(entry, MPI_SUM, Agreement::on_two_ranks);
  add<T, Max>(entry, MPI_MAX, Agreement::between_numbers);
  add<T, Min>(entry, MPI_MIN, Agreement::between_numbers);
  add<T, Prod>(entry, MPI_PROD, Agreement::on_two_ranks);
  return entry;
}

template <class T>
Entry complex(MPI_Datatype type) {
  Entry entry{type};
  add<T, Sum>(entry, MPI_SUM, Agreement::on_two_ranks, 2);
  return entry;
}

template <class T>
Entry integer(MPI_Datatype type) {
  constexpr bool is_wide = sizeof(T) >= 4;
  using Wide = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;
  using Narrow = std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint8_t>;
  using Bits = std::conditional_t<is_wide, Wide, Narrow>;
  using Ordered = std::conditional_t<is_wide && std::is_signed_v<T>, Wide, T>;
  constexpr Agreement of_arithmetic = is_wide ? Agreement::always : Agreement::not_surely;
  constexpr Agreement of_order = std::is_signed_v<T> ? Agreement::always : Agreement::not_surely;
  Entry entry{type};
  add<Bits, std::conditional_t<is_wide, Sum, WrappingSum>>(entry, MPI_SUM, of_arithmetic);
  add<Ordered, Max>(entry, MPI_MAX, of_order);
  add<Ordered, Min>(entry, MPI_MIN, of_order);
  add<Bits, std::conditional_t<is_wide, Prod, WrappingProd>>(entry, MPI_PROD, of_arithmetic);
  add<Bits, Commuting<std::logical_or<>>>(entry, MPI_LOR, Agreement::always);
  add<Bits, Commuting<std::logical_and<>>>(entry, MPI_LAND, Agreement::always);
  return entry;
}

// Fortran's types have the sizes that its compiler gave them. A library may lack them all.
void add_fortran_types(std::vector<Entry>& entries) {
  const auto add_by_size = [&](std::initializer_list<MPI_Datatype> types, int narrow_size,
                               Entry (*narrow)(MPI_Datatype), Entry (*wide)(MPI_Datatype)) {
    for (MPI_Datatype type : types) {
      int size = 0;
      if (type != MPI_DATATYPE_NULL) PMPI_Type_size(type, &size);
      if (size == narrow_size) entries.push_back(narrow(type));
      if (size == 2 * narrow_size) entries.push_back(wide(type));
    }
  };
  add_by_size({MPI_DOUBLE_PRECISION, MPI_REAL}, 4, real<float>, real<double>);
  add_by_size({MPI_INTEGER}, 4, integer<std::int32_t>, integer<std::int64_t>);
  add_by_size({MPI_DOUBLE_COMPLEX, MPI_COMPLEX}, 8, complex<float>, complex<double>);
#if defined(MPI_REAL8) && defined(MPI_INTEGER8) && defined(MPI_COMPLEX16)
  add_by_size({MPI_REAL8, MPI_REAL4}, 4, real<float>, real<double>);
  add_by_size({MPI_INTEGER4, MPI_INTEGER8}, 4, integer<std::int32_t>, integer<std::int64_t>);
  add_by_size({MPI_COMPLEX16, MPI_COMPLEX8}, 8, complex<float>, complex<double>);
#endif
}

// The commonest come first.
std::vector<Entry> list_types() {
  std::vector entries{
      real<double>(MPI_DOUBLE),
      real<float>(MPI_FLOAT),
      integer<int>(MPI_INT),
      integer<long>(MPI_LONG),
      integer<long long>(MPI_LONG_LONG),
      integer<std::int64_t>(MPI_INT64_T),
      integer<std::int32_t>(MPI_INT32_T),
      integer<unsigned>(MPI_UNSIGNED),
      integer<unsigned long>(MPI_UNSIGNED_LONG),
      integer<unsigned long long>(MPI_UNSIGNED_LONG_LONG),
      integer<std::uint64_t>(MPI_UINT64_T),
      integer<std::uint32_t>(MPI_UINT32_T),
      complex<double>(MPI_C_DOUBLE_COMPLEX),
      complex<float>(MPI_C_FLOAT_COMPLEX),
      integer<short>(MPI_SHORT),
      integer<unsigned short>(MPI_UNSIGNED_SHORT),
      integer<std::int16_t>(MPI_INT16_T),
      integer<std::uint16_t>(MPI_UINT16_T),
      integer<signed char>(MPI_SIGNED_CHAR),
      integer<unsigned char>(MPI_UNSIGNED_CHAR),
      integer<std::int8_t>(MPI_INT8_T),
      integer<std::uint8_t>(MPI_UINT8_T),
  };
  add_fortran_types(entries);
  return entries;
}

// Handles are no constants in every library, so this is built at run time. It is never destroyed,
// since a program may reduce in a handler that it has given to atexit.
const std::vector<Entry>& served_types() {
  static const auto* const entries = new std::vector(list_types());
  return *entries;
}

const Entry* find_type(MPI_Datatype type) {
  const auto found = std::ranges::find(served_types(), type, &Entry::type);
  return found == served_types().end() ? nullptr : &*found;
}

}  // namespace

std::optional<ServedReduction> find_reduction(MPI_Datatype type, MPI_Op op) {
  const Entry* entry = find_type(type);
  if (entry == nullptr) return {};
  for (const auto& [known, served] : entry->ops) {
    if (known == op) return served;
  }
  return {};
}

std::size_t bytes_in(int count, MPI_Datatype type) {
  if (count <= 0 || type == MPI_DATATYPE_NULL || type == MPI_Datatype{}) return 0;
  if (const Entry* entry = find_type(type)) return entry->ops.front().second.type_size * count;
  MPI_Count size = 0;
  return PMPI_Type_size_x(type, &size) == MPI_SUCCESS && size > 0 ? size * count : 0;
}

bool is_contiguous(MPI_Datatype type) {
  return type == MPI_BYTE || type == MPI_CHAR || find_type(type) != nullptr;
}

}  // namespace dist::preload
