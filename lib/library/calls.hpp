#pragma once

// What every entry point of the library shares: the way into the public classes, and the way out
// for exceptions.

#include <dist/model.hpp>
#include <exception>
#include <mutex>
#include <optional>

#include "base/config/schema.hpp"
#include "base/control.hpp"
#include "parallel/comm/comm.hpp"

namespace dist {

struct Communicator::State {
  std::mutex mutex;  // for the warnings, which a trainer's threads may give
  std::vector<std::string> warnings;
  std::optional<Comm> owned;
  Comm* comm = nullptr;  // null once the threads of on_threads() have ended
  bool may_use_threads = true;
};

struct Internals {
  template <class Public>
  using State = typename Public::State;

  template <class Public>
  static const auto& state(const Public& object) {
    return object.state_;
  }
  template <class Public, class Pointer>
  static Public make(Pointer state) {
    return Public(std::move(state));
  }
};

namespace library {

// For threads, whose collectives warn only when the process is out of memory anyway.
void silence(Comm& comm);

// The ranks of a communicator. For one that stands for this thread alone, a new group of one.
class Ranks {
 public:
  explicit Ranks(const Communicator& communicator);
  Ranks(const Ranks&) = delete;

  Comm& comm() { return *comm_; }

 private:
  std::optional<Comm> alone_;
  Comm* comm_;
};

// Collective. Refuses ranks whose `mine` differ, as they would take different steps and wait for
// each other for ever. `what` is a plural, such as "the options".
void require_same(Comm& comm, std::string_view what, const std::string& mine);

// Refuses a count of threads that cannot be used with this communicator.
void check_threads(int ranks, const Communicator& communicator);

// Checks the keys and stores them in the schema's members. One that is given several times is a
// list. `others` says where keys go that are not for reading a file.
void assign_keys(config::Schema& schema, const FileKeys& keys, std::string_view others,
                 config::Settings given = {});

[[noreturn]] void throw_public(const Error& error);

// With keys in place of the command's flags.
std::vector<std::string> public_warnings(std::vector<std::string> warnings);
// Collective. Rank 0's, which are those that the command prints.
std::vector<std::string> shared_warnings(Comm& comm, std::vector<std::string> warnings);

// One call into the library. It turns internal errors into public ones. An exception from the
// caller's own code ends the call on all ranks, and comes out as it was on its own.
class Call {
 public:
  explicit Call(StopCheck should_stop = {}) : should_stop_(std::move(should_stop)) {}

  template <class Body>
  auto run(const Body& body) {
    try {
      return body();
    } catch (const Error& error) {
      if (raised_) std::rethrow_exception(raised_);
      throw_public(error);
    }
  }

  // For a step whose errors the ranks agree on.
  void call_back(const std::function<void()>& callback);

  Demand poll();
  // The StopCheck as a service takes it: markov::Hooks or ps::Hooks.
  template <class Hooks>
  Hooks hooks() {
    return {.poll = [this] { return poll(); }};
  }

 private:
  StopCheck should_stop_;
  std::exception_ptr raised_;
};

Error interruption();

}  // namespace library
}  // namespace dist
