#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "jobs/job.hpp"

namespace dist::jobs {

// Stands for {here} in a text that is filled in only to be searched. No path or argument holds it.
inline constexpr char here_mark = '\0';

// The files that such a text names, and the paths in it where nothing is yet. A path may end before
// its word does, as in a shell's line or a list with commas: the longest that is a file counts.
std::vector<run::JobFile> files_named_in(std::string_view marked, const std::string& here,
                                         const std::string& key);

}  // namespace dist::jobs
