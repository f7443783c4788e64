#pragma once

#include <string>
#include <vector>

#include "jobs/command.hpp"

namespace dist {

// `line` is all of argv. --help comes back as a flag, and then the operands are not counted.
jobs::Arguments parse_arguments(const jobs::Command& command, const std::vector<std::string>& line);

}  // namespace dist
