#include "markov/logic/position.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace dist::logic {

std::string Position::text() const {
  return source ? fmt::format("{}:{}:{}", *source, line, column) : "";
}

void fail(const Position& at, std::string_view cause, std::string_view remedy) {
  throw InputError(at.text(), cause, remedy);
}

Error in_state(const Error& error, std::string_view state) {
  std::string message = error.what();
  message.insert(std::min(message.find('\n'), message.size()), fmt::format(", in state {}", state));
  return {error.status(), message};
}

void rethrow_in_state(const Error& error, std::string_view state) { throw in_state(error, state); }

Nesting::Nesting(int& depth, const Position& at) : depth_(depth) {
  if (depth >= max_nesting) {
    fail(at, fmt::format("this is nested more than {} levels deep", max_nesting),
         "flatten the expression, or split it over several commands");
  }
  ++depth;
}

}  // namespace dist::logic
