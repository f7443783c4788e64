#pragma once

#include "python/calls.hpp"

namespace pydist {

void bind_checks(py::module_& module);

}  // namespace pydist
