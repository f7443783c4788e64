#pragma once

// What the command has beyond the public interface: its own ranks as a Communicator, and errors
// with the exit status and the flags that its user needs.

#include "library/calls.hpp"

namespace dist::library {

// Returns body(communicator). What that makes with the communicator must not outlive `comm`.
template <class Body>
auto as_command(Comm& comm, const Body& body) {
  const auto state = std::make_shared<Internals::State<Communicator>>();
  state->comm = &comm;
  try {
    return body(Internals::make<Communicator>(state));
  } catch (const Cause& cause) {
    std::rethrow_exception(cause.original);
  }
}

}  // namespace dist::library
