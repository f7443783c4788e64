#pragma once

#include <dist/controller.hpp>
#include <tuple>

#include "python/arrays.hpp"

// A pydist.Controller crosses as the tuple of its fields.

namespace pydist {

using Moves = std::tuple<int, Array<std::int32_t>, Array<std::int32_t>, Array<std::int32_t>,
                         Array<std::int32_t>, Array<double>, std::int64_t>;

inline dist::Controller controller_from(const Moves& moves) {
  const auto copy = [](const auto& items) { return std::vector(items.begin(), items.end()); };
  const auto& [kind, state, memory, action, next_memory, probability, states] = moves;
  return {static_cast<dist::Controller::Memory>(kind),
          copy(state),
          copy(memory),
          copy(action),
          copy(next_memory),
          copy(probability),
          {},
          states};
}

inline py::tuple fields_of(dist::Controller controller) {
  auto& [kind, state, memory, action, next_memory, probability, value, states] = controller;
  return py::make_tuple(static_cast<int>(kind), array_of(std::move(state)),
                        array_of(std::move(memory)), array_of(std::move(action)),
                        array_of(std::move(next_memory)), array_of(std::move(probability)),
                        array_of(std::move(value)), states);
}

}  // namespace pydist
