#pragma once

#include <string>

namespace dist::prism {

// Whether there is such a file, and its text has a module in the PRISM language.
bool holds_module(const std::string& path);
// Whether the file's name or text says that it is a model in that language.
bool is_prism_file(const std::string& path);

}  // namespace dist::prism
