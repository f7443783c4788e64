#pragma once

// What the bindings share: keywords, pickling, and long calls without the GIL.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <dist/dist.hpp>
#include <exception>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "python/arrays.hpp"
#include "python/numbers.hpp"

namespace pydist {

// A call into the library without the GIL. A Python exception, from a callback or from Ctrl-C, ends
// the call on every rank, and is then raised again on its own.
class LongCall {
 public:
  template <class Body>
  auto run(const Body& body) {
    try {
      const py::gil_scoped_release released;
      auto result = body();
      if (!raised_) return result;
    } catch (const dist::Failure&) {
      if (!raised_) throw;
    }
    std::rethrow_exception(raised_);
  }

  // From within run(): does a step that needs Python.
  template <class Step>
  auto with_gil(const Step& step) {
    const py::gil_scoped_acquire acquired;
    try {
      return step();
    } catch (py::error_already_set& error) {
      raised_ = std::current_exception();
      if (error.matches(PyExc_ValueError)) throw dist::BadInput(py::str(error.value()));
      throw dist::Failure(error.what());
    }
  }

  // Taking the GIL can mean waiting for another thread, so signals are checked only now and then.
  dist::StopCheck stop_check() {
    return [this] {
      const auto now = std::chrono::steady_clock::now();
      if (raised_ || now - last_check_ < std::chrono::milliseconds(100)) return bool(raised_);
      last_check_ = now;
      const py::gil_scoped_acquire acquired;
      if (PyErr_CheckSignals() != 0) raised_ = std::make_exception_ptr(py::error_already_set());
      return bool(raised_);
    };
  }

 private:
  std::exception_ptr raised_;
  std::chrono::steady_clock::time_point last_check_ = std::chrono::steady_clock::now();
};

// Moves Python keywords into the members of an options struct.
class Keywords {
 public:
  explicit Keywords(const py::dict& given) : given_(given), left_(given.size()) {}

  template <class T>
  void take(const char* name, T& member) {
    known_.push_back(name);
    PyObject* value = left_ == 0 ? nullptr : PyDict_GetItemString(given_.ptr(), name);
    if (value == nullptr) return;
    --left_;
    try {
      store(value, member);
    } catch (const py::cast_error&) {
      throw dist::BadInput(std::string(name) + " cannot be " + std::string(py::repr(value)));
    }
  }

  void take_fields(const auto& fields, auto& options) {
    for (const auto& field : fields)
      std::visit([&](auto member) { take(field.option->name.c_str(), options.*member); },
                 field.given);
  }

  void refuse_others() const {
    for (const auto& [key, value] : left_ == 0 ? py::dict() : given_) {
      const std::string name = py::str(key);
      std::string all;
      for (const char* known : known_) all += std::string(all.empty() ? "" : ", ") + known;
      if (std::ranges::count(known_, name) > 0) continue;
      throw dist::BadInput(("there is no key " + name).append("\n  fix: use one of ").append(all));
    }
  }

 private:
  template <class T>
  static void store(py::handle value, T& member) {
    member = value.cast<T>();
  }
  template <class T>
  static void store(py::handle value, std::optional<T>& member) {
    store(value, member.emplace());
  }
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  static void store(py::handle value, T& member) {
    member = whole_number<T>(value);
  }
  static void store(py::handle value, double& member) { member = real_number(value); }
  // The package passes an array of float64, which the dict keeps alive.
  static void store(py::handle value, std::span<const double>& member) {
    member = value.cast<Array<double>>();
  }

  const py::dict& given_;
  std::size_t left_;
  std::vector<const char*> known_;
};

// Lets pickle and copy take a class that has to_bytes() and from_bytes(), and never changes.
template <class T>
py::class_<T> pickled_class(py::module_& module, const char* name) {
  py::class_<T> bound(module, name);
  bound
      .def(py::init([](std::string_view bytes) {
        return LongCall().run([&] { return T::from_bytes(bytes); });
      }))
      .def("__deepcopy__", [](const py::object& self, const py::dict& /*memo*/) { return self; })
      .def("__reduce__", [](const T& self) {
        const py::bytes bytes = LongCall().run([&] { return self.to_bytes(); });
        return py::make_tuple(py::type::of<T>(), py::make_tuple(bytes));
      });
  return bound;
}

}  // namespace pydist
