#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/temporary_folder.hpp"
#include "runner/launch/process.hpp"

namespace dist::launch {

// The mpirun or srun that started this process, going by the environment.
struct Launcher {
  std::string name;
  int rank = 0;
  int size = 1;
  bool is_ours = false;  // started by run_mpirun
};

// An interactive `srun --pty bash` is no launcher.
std::optional<Launcher> surrounding_launcher();

// The width of the user's terminal, 0 if standard error does not lead to one.
int terminal_columns();

// $DIST_MPIRUN, the launcher of the MPI that this program was built with, or mpirun on the PATH.
std::string mpirun_program();

// That launcher, set up for `ranks` processes of the program whose words are still to be added.
// With a session folder of its own, it does not race others for the shared one, and what it leaves
// when killed is removed.
Process mpirun_process(int ranks, const TemporaryFolder& session);

// Lets the ranks of that launcher reach those of MPI_Comm_spawn.
void allow_spawning(Process& mpirun);

// Runs `words` on `ranks` processes, and passes their standard error on. A stop signal reaches
// them as SIGUSR1 if `listening()`, and otherwise ends them. However they or mpirun die, none of
// them and none of their shared memory is left.
Ended run_mpirun(int ranks, const std::vector<std::string>& words,
                 const std::function<bool()>& listening);
// The signal that killed a rank, going by mpirun's exit code; 0 if none did.
int signal_of_rank(int exit_code);

// The same for one process and no launcher.
Ended run_supervised(const std::vector<std::string>& words);

}  // namespace dist::launch
