#pragma once

// Raw frames, and what a fit to one can do.

#include "python/calls.hpp"

namespace pydist {

// It keeps the arrays of its view alive.
struct Frame {
  dist::Frame view;
  std::vector<std::shared_ptr<const py::buffer_info>> buffers;

  void add(std::string name, const Array<double>& numbers, const Array<std::int32_t>& codes,
           std::vector<std::string> words, bool is_categorical, bool is_single) {
    view.columns.push_back(
        {std::move(name), numbers, codes, std::move(words), is_categorical, is_single});
    buffers.insert(buffers.end(), {numbers.buffer, codes.buffer});
  }
};

inline void bind_frames(py::module_& module) {
  py::class_<Frame, std::shared_ptr<Frame>>(module, "Frame")
      .def(py::init(
          [](std::int64_t rows, std::vector<std::string> missing, int bits, std::string label) {
            return Frame{{rows, {}, std::move(missing), bits, std::move(label)}, {}};
          }))
      .def("add", &Frame::add);
  module.def("encode", [](const dist::Fit& fit, const Frame& frame) {
    dist::EncodedRows rows = LongCall().run([&] { return fit.encode(frame.view); });
    return py::make_tuple(rows.width, array_of(std::move(rows.values)),
                          array_of(std::move(rows.starts)), array_of(std::move(rows.columns)),
                          rows.warnings);
  });
  module.def("feature_names", &dist::Fit::feature_names);
  module.def("save", &dist::Fit::save, py::call_guard<py::gil_scoped_release>());
}

}  // namespace pydist
