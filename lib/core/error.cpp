#include "core/error.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace dist {

Error::Error(ExitStatus status, std::string_view where, std::string_view cause,
             std::string_view remedy)
    : Error(status, fmt::format("{}{}{}{}{}", where, where.empty() ? "" : ": ", cause,
                                remedy.empty() ? "" : "\n  fix: ", remedy)) {}

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace dist
