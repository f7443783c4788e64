#pragma once

#include <cstdint>
#include <string>

#include "markov/logic/position.hpp"

namespace dist::prism {

using namespace logic;

// Limits, which keep a generated file from exhausting the memory.
inline constexpr std::int64_t max_source_bytes = 16 << 20;
inline constexpr std::int64_t max_model_size = 10'000'000;  // operators in all modules

struct Source {
  std::string name;  // of the file, or the flag that gave the text
  std::string text;
};

Source read_source(const std::string& path);

}  // namespace dist::prism
