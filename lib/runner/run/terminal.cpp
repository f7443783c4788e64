#include "runner/run/terminal.hpp"

#include <cstdio>
#include <filesystem>

#include "base/error.hpp"
#include "runner/record/console.hpp"

namespace dist::run {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return;
  throw RunError("standard output", "cannot write: " + last_system_error());
}

void complain(std::string_view message) { record::tell("dist: " + std::string(message) + "\n"); }

std::string shown_path(const std::string& path) {
  std::error_code ignored;
  const std::string here = std::filesystem::current_path(ignored).string() + "/";
  return here.size() > 1 && path.starts_with(here) ? path.substr(here.size()) : path;
}

}  // namespace dist::run
