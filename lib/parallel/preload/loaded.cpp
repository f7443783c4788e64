#include "parallel/preload/loaded.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <locale>
#include <string>
#include <string_view>

namespace dist::preload {
namespace {

Dl_info object_at(const void* address) {
  Dl_info object{};
  if (address != nullptr) dladdr(address, &object);
  return object;
}

bool defines_fortran_bindings(const Dl_info& object) {
  void* handle =
      object.dli_fname == nullptr ? nullptr : dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return false;
  const auto is_defined = [&](const char* name) {
    return object_at(dlsym(handle, name)).dli_fbase == object.dli_fbase;
  };
  const bool found = std::ranges::any_of(
      std::array{"pmpi_barrier_", "pmpi_barrier", "pmpi_barrier_f08_"}, is_defined);
  dlclose(handle);
  return found;
}

}  // namespace

void* next_definition(const char* name) { return dlsym(RTLD_NEXT, name); }

bool is_first_definition(const char* name) {
  static const int in_this_object = 0;
  return object_at(dlsym(RTLD_DEFAULT, name)).dli_fbase == object_at(&in_this_object).dli_fbase;
}

// Asking the loader takes many microseconds, and a process has few places that call.
bool is_in_fortran_bindings(const void* address) {
  static std::array<std::atomic<std::uintptr_t>, 509> known;  // twice an address, plus the answer
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  std::atomic<std::uintptr_t>& slot = known[number % known.size()];
  std::uintptr_t entry = slot.load(std::memory_order_relaxed);
  if (entry / 2 != number) {
    entry = 2 * number + (defines_fortran_bindings(object_at(address)) ? 1 : 0);
    slot.store(entry, std::memory_order_relaxed);
  }
  return entry % 2 != 0;
}

bool is_wrapped_for_fortran(const char* name) {
  const std::string mixed = name;
  std::string lower = name, upper = name;
  for (char& letter : lower) letter = std::tolower(letter, std::locale::classic());
  for (char& letter : upper) letter = std::toupper(letter, std::locale::classic());
  return std::ranges::any_of(std::array{lower, lower + "_", lower + "__", upper, lower + "_f08_",
                                        lower + "_f08ts_", mixed + "_f08", mixed + "_f08ts"},
                             [](const std::string& symbol) {
                               const void* address = dlsym(RTLD_DEFAULT, symbol.c_str());
                               return address != nullptr && !is_in_fortran_bindings(address);
                             });
}

bool has_gpu_runtime() {
  const auto is_runtime = [](dl_phdr_info* object, std::size_t /*size*/, void* /*unused*/) -> int {
    std::string_view name = object->dlpi_name;
    name.remove_prefix(name.rfind('/') + 1);
    return std::ranges::any_of(
        std::array{"libcuda.so", "libcudart", "libamdhip64", "libhsa-runtime64", "libze_loader"},
        [&](const char* runtime) { return name.starts_with(runtime); });
  };
  return dl_iterate_phdr(is_runtime, nullptr) != 0;
}

}  // namespace dist::preload
