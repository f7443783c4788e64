#pragma once

#include <cstdio>
#include <string_view>

namespace dist::record {

enum class Level { info, notice, warning, error };

// What rank 0 shows on standard error. Errors are for the caller to show.
struct Console {
  Level threshold = Level::notice;  // progress counts as a notice
  int columns = 0;                  // 0 unless it is a terminal
  // Open MPI 5 forwards only whole lines. So each drawing of the progress line ends in a newline,
  // which the process that started the launcher takes out again.
  bool relayed = false;
};

// Writes to standard error, and does not mind if that is closed.
inline void tell(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace dist::record
