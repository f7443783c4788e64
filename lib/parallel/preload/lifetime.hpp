#pragma once

#include <functional>

namespace dist::preload {

// Calls init(), which starts MPI, and gives its error code. If every rank turns out to take part,
// collectives are served from then until the program's last callback in MPI_Finalize.
int start(bool takes_part, const std::function<int()>& init);

}  // namespace dist::preload
