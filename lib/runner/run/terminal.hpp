#pragma once

#include <string>
#include <string_view>

namespace dist::run {

// Writes to standard output, and throws a RunError if that is closed or full.
void print(std::string_view text);
// Writes "dist: MESSAGE" to standard error.
void complain(std::string_view message);
// Relative to the working directory, if it is inside that.
std::string shown_path(const std::string& path);

}  // namespace dist::run
