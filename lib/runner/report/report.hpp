#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dist::report {

// How every page begins.
inline constexpr std::string_view page_start = "<!doctype html>\n<!-- dist report -->\n";

struct Report {
  std::string text;  // the key tables, for a terminal
  std::string page;  // HTML that needs no other file, no script and no network
};

// Each folder holds a run, a sweep, or several of them.
Report make_report(const std::vector<std::string>& folders);

}  // namespace dist::report
