#pragma once

// Single numbers, which throw py::cast_error where pybind11 would drop a part of them.

#include <pybind11/pybind11.h>

#include <cmath>
#include <concepts>

namespace pydist {

namespace py = pybind11;

// Of any type, as a count may be written 1e6. pybind11 would make 0 of Fraction(1, 2).
template <std::integral T>
T whole_number(py::handle given) {
  if (PyLong_Check(given.ptr())) return given.cast<T>();
  const auto whole = py::reinterpret_steal<py::object>(PyNumber_Long(given.ptr()));
  if (whole && PyObject_RichCompareBool(whole.ptr(), given.ptr(), Py_EQ) == 1)
    return whole.cast<T>();
  PyErr_Clear();
  throw py::cast_error();
}

// pybind11 would take the real part of NumPy's complex numbers, and make a huge Decimal infinite.
inline double real_number(py::handle given) {
  if (PyFloat_Check(given.ptr()) || PyLong_Check(given.ptr())) return given.cast<double>();
  const py::int_ zero(0);
  if (!py::getattr(given, "imag", zero).equal(zero)) throw py::cast_error();
  const auto number = py::getattr(given, "real", given).cast<double>();
  if (std::isinf(number) && !given.equal(py::float_(number))) throw py::cast_error();
  return number;
}

}  // namespace pydist
