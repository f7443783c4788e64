#include "markov/input/prism/source.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace dist::prism {

Source read_source(const std::string& path) {
  const InputFile file(path);
  if (file.size() > max_source_bytes) {
    throw InputError(path,
                     fmt::format("a file in the PRISM language may have at most {}",
                                 format_size(max_source_bytes)),
                     "write so large a model as a transition table");
  }
  return {path, file.read_at(0, file.size())};
}

std::string Position::text() const {
  return source ? fmt::format("{}:{}:{}", *source, line, column) : "";
}

void fail(const Position& at, std::string_view cause, std::string_view remedy) {
  throw InputError(at.text(), cause, remedy);
}

Nesting::Nesting(int& depth, const Position& at) : depth_(depth) {
  if (depth >= max_nesting) {
    fail(at, fmt::format("this is nested more than {} levels deep", max_nesting),
         "flatten the expression, or split it over several commands");
  }
  ++depth;
}

}  // namespace dist::prism
