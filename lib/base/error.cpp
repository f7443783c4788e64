#include "base/error.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace dist {

Error::Error(ExitStatus status, std::string_view where, std::string_view cause,
             std::string_view remedy)
    : Error(status, fmt::format("{}{}{}{}{}", where, where.empty() ? "" : ": ", cause,
                                remedy.empty() ? "" : "\n  fix: ", remedy)) {}

RunError out_of_memory() {
  return {"", "out of memory", "spread the job over more nodes, or ask for more memory"};
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::exception& error) {
    return RunError("", error.what());
  } catch (...) {
    return RunError("", "an exception of an unknown type was thrown");
  }
}

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace dist
