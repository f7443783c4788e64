#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace dist {

std::string host_name();

// The cores that this process may use: hardware threads of one core count once, and the affinity
// mask and a cgroup's CPU quota both limit it. At least 1.
int physical_cores();

// Moves this thread to the index-th of those cores, without binding it there. Linux may start two
// ranks on one core, and take a fifth of a second to part them.
void start_on_core(int index);

// The bytes that this process could still allocate and fill if `sharers` processes of this host
// each took as many: free memory and the cgroup's limit are shared, RLIMIT_AS is not.
std::int64_t available_memory(int sharers = 1);

// The most that this process has held resident.
std::int64_t peak_memory();

// Throws an InputError if `bytes` cannot fit. `what` starts the message: "a model of 10 states".
// A double, so that a product of sizes from a bad header cannot overflow on its way here.
void require_memory(
    double bytes, std::string_view what, int sharers = 1,
    std::string_view remedy = "spread the job over more nodes, or ask for more memory");

// Removes the names of the segments in /dev/shm that a process has mapped, and that begin with
// `prefix`. Their memory is then freed when the last process that maps them ends, however it ends.
void unlink_shared_memory(int process_id, const std::string& prefix = "");

}  // namespace dist
