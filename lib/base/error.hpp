#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace dist {

enum class ExitStatus : int {
  done = 0,
  failed = 1,
  bad_input = 2,
  not_converged = 3,
  interrupted = 75,
};

// A failure that the user is told of. what() reads
//   model.csv:41: probabilities for state 7, action 2 sum to 0.9, not 1
//     fix: add the missing transitions, or set model.normalize = true
class Error : public std::runtime_error {
 public:
  Error(ExitStatus status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  // `where` is a file, "file:line" or a flag. It and `remedy` may be empty.
  Error(ExitStatus status, std::string_view where, std::string_view cause, std::string_view remedy);

  ExitStatus status() const { return status_; }

 private:
  ExitStatus status_;
};

// A bad command, experiment file or input file.
class InputError : public Error {
 public:
  InputError(std::string_view where, std::string_view cause, std::string_view remedy)
      : Error(ExitStatus::bad_input, where, cause, remedy) {}
};

// The input was fine, and the run failed all the same: a full disk, a lost rank.
class RunError : public Error {
 public:
  RunError(std::string_view where, std::string_view cause, std::string_view remedy = {})
      : Error(ExitStatus::failed, where, cause, remedy) {}
};

// What a failed allocation becomes, unless the step that made it knows more.
RunError out_of_memory();

// Inside a catch block: the exception, whatever its type, in words for the user.
Error current_error();

// The system's words for the current errno.
std::string last_system_error();

}  // namespace dist
