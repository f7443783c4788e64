#pragma once

#include "comm/comm.hpp"
#include "core/error.hpp"

namespace dist {

// An error that every rank holds, so that they can leave together and one of them tells the user.
class AgreedError : public Error {
 public:
  explicit AgreedError(const Error& error) : Error(error) {}
};

// Collective. If any rank gives an error, throws the lowest such rank's on all of them.
void throw_first_error(Comm& comm, const std::optional<Error>& mine);

// Collective. Returns step(), which may throw Error on some ranks, and so must not communicate
// after it could have. Then all ranks throw AgreedError. Any other exception passes through.
template <class Step>
auto agree(Comm& comm, Step&& step) {
  using Result = std::invoke_result_t<Step&>;
  if constexpr (std::is_void_v<Result>) {
    std::optional<Error> failure;
    try {
      step();
    } catch (const Error& error) {
      failure = error;
    }
    throw_first_error(comm, failure);
  } else {
    std::optional<Result> result;
    agree(comm, [&] { result.emplace(step()); });
    return std::move(*result);
  }
}

}  // namespace dist
