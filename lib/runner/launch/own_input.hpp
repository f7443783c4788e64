#pragma once

namespace dist::launch {

// What waits on this process's standard input.
enum class OwnInput {
  nothing,    // a terminal, an idle pipe, or a file that the caller is in the middle of
  inherited,  // text that is the caller's input too, such as the rest of a loop's list
  redirected,
};

// Reads none of it. Gives the writer of a pipe that is ours alone `patience_ms` to begin.
OwnInput own_input(int patience_ms);

}  // namespace dist::launch
