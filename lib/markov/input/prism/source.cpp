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

}  // namespace dist::prism
