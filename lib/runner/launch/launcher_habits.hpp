#pragma once

// What particular launchers do to a user's program.

#include <string>
#include <string_view>

namespace dist::launch {

// Whether this mpirun passes on whole lines only, unless given `--output :raw`. That of Open MPI 5
// may so lose a last line that has no end, and takes time with the square of a line's length.
bool holds_back_lines(const std::string& launcher, bool in_batch_job);

// Whether srun's standard error says that SIGTERM from outside ended the tasks, as preemption does.
// Its status cannot tell: it is also 143 when one task fails and srun terminates the others.
bool tasks_were_terminated(std::string_view errors);

}  // namespace dist::launch
