#pragma once

namespace dist::launch {

// From now on SIGUSR1, SIGTERM, SIGINT and an unignored SIGHUP only set a flag. SLURM sends TERM
// twice, so only a second Ctrl-C means more: it ends the process, unless `supervising`.
void catch_stop_signals(bool supervising = false);
bool stop_requested();
bool stop_demanded_twice();
// For a long phase that has nothing to save. The error has the status `interrupted` and no words.
void throw_if_stop_requested();

// Changes the signal mask of this thread, which a program that it executes inherits.
void block_sigterm(bool blocked);

// A closed pipe or a limit on file size then fails the write, which can be reported.
void survive_write_signals();

}  // namespace dist::launch
