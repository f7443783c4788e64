#pragma once

// Arrays in and out, by the buffer protocol alone. <pybind11/numpy.h> reads NumPy's own structs,
// which NumPy 2 laid out anew, so that a module built with an older pybind11 would misread them.

#include <pybind11/pybind11.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace pydist {

namespace py = pybind11;

// The items of a C-ordered array, which this keeps alive. Reading them needs no GIL.
template <class T>
struct Array : std::span<const T> {
  std::shared_ptr<const py::buffer_info> buffer;
};

// Items that the library returned.
struct Exported {
  std::shared_ptr<void> owner;
  py::buffer_info buffer;
};

inline void bind_arrays(py::module_& module) {
  py::class_<Exported>(module, "Exported", py::buffer_protocol()).def_buffer([](Exported& items) {
    const py::buffer_info& buffer = items.buffer;
    return py::buffer_info(buffer.ptr, buffer.itemsize, buffer.format, buffer.size);
  });
}

// Hands the items to NumPy without a copy.
template <class T>
py::object array_of(std::vector<T> items) {
  const auto owner = std::make_shared<std::vector<T>>(std::move(items));
  return py::module_::import("numpy").attr("asarray")(
      Exported{owner, py::buffer_info(owner->data(), std::ssize(*owner))});
}

}  // namespace pydist

// Takes only items of just this type. The package converts all others, and checks them as it does.
template <class T>
struct pybind11::detail::type_caster<pydist::Array<T>> {
  PYBIND11_TYPE_CASTER(pydist::Array<T>, const_name("numpy.ndarray"));

  bool load(handle source, bool /*convert*/) {
    if (PyObject_CheckBuffer(source.ptr()) == 0) return false;
    const auto info = std::make_shared<buffer_info>(reinterpret_borrow<buffer>(source).request());
    const std::string_view codes = std::is_integral_v<T> ? "ilq" : "d";
    if (info->format.size() != 1 || codes.find(info->format[0]) == codes.npos ||
        info->itemsize != sizeof(T) || PyBuffer_IsContiguous(info->view(), 'C') == 0) {
      return false;
    }
    value = {{static_cast<const T*>(info->ptr), static_cast<std::size_t>(info->size)}, info};
    return true;
  }
};
