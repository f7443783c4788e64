#pragma once

#include <functional>

#include "base/error.hpp"
#include "parallel/comm/comm.hpp"

namespace dist {

// An error that every rank holds, so that they can leave together and one of them tells the user.
class AgreedError : public Error {
 public:
  explicit AgreedError(const Error& error) : Error(error) {}
};

// The agreed error of a stop that was demanded from outside.
class AgreedStop : public AgreedError {
 public:
  explicit AgreedStop(const std::string& message = "")
      : AgreedError(Error(ExitStatus::interrupted, message)) {}
};

// Collective. If any rank gives an error, throws the lowest such rank's on all of them.
void throw_first_error(Comm& comm, const std::optional<Error>& mine);

// Collective. Returns step(). If that throws on any rank, whatever the exception, all ranks throw
// the same AgreedError. The step must not communicate after a point at which it could have thrown.
template <class Step>
auto agree(Comm& comm, Step&& step) {
  using Result = std::invoke_result_t<Step&>;
  if constexpr (std::is_void_v<Result>) {
    std::optional<Error> failure;
    try {
      step();
    } catch (...) {
      failure = current_error();
    }
    throw_first_error(comm, failure);
  } else {
    std::optional<Result> result;
    agree(comm, [&] { result.emplace(step()); });
    return std::move(*result);
  }
}

// Collective. Rank 0 takes the step, and all ranks share its failure.
void on_first_rank(Comm& comm, const std::function<void()>& step);

// The error, with "rank 3 on node7: " before its message.
Error naming_rank(const Comm& comm, const Error& error);

// Collective. As agree(), for a step that every rank takes alike. If rank 0 succeeds and another
// does not, the fault is with that rank's host, so the message names it.
template <class Step>
auto agree_naming_rank(Comm& comm, const Step& step) {
  return agree(comm, [&] {
    try {
      return step();
    } catch (const Error& error) {
      throw comm.rank() == 0 ? error : naming_rank(comm, error);
    }
  });
}

}  // namespace dist
