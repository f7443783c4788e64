#include "markov/service/memory.hpp"

#include <fmt/core.h>

#include "base/machine.hpp"
#include "base/units.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::problem {

void within_memory(const Comm& comm, std::int64_t states, const std::function<void()>& solve) {
  // What the solver held is free again by the time this is called.
  const auto refusal = [&](std::string_view limit) {
    return InputError(
        "",
        fmt::format("solving outgrows {}: the model's {} fit, but not the work on them", limit,
                    counted(states, "state")),
        "spread the job over more nodes, ask for more memory, or shrink the model");
  };
  const auto own_limit = [] {
    return fmt::format("the {} of memory that is left on {}", format_size(available_memory()),
                       host_name());
  };
  try {
    solve();
  } catch (const std::bad_alloc&) {
    throw refusal(own_limit());
  } catch (const AgreedError& error) {
    if (error.what() != std::string_view(out_of_memory().what())) throw;
    throw AgreedError(refusal(comm.size() == 1 ? own_limit() : "the memory of a rank"));
  }
}

}  // namespace dist::problem
