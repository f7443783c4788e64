#pragma once

#include <string>
#include <vector>

#include "parallel/collective/shared_output.hpp"

namespace dist::formats {

struct NpzArray {
  std::string name;
  std::string_view dtype;
  std::vector<std::int64_t> shape;
  std::function<void()> append_elements;
};

// Collective. Frames what the ranks append to a shared file as an uncompressed .npz archive. libzip
// cannot do this, as it pulls its input and the ranks push theirs.
void write_npz(SharedOutput& output, const std::vector<NpzArray>& arrays);

}  // namespace dist::formats
