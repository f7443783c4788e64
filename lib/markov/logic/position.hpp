#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace dist::logic {

inline constexpr int max_nesting = 1000;  // keeps a generated text from exhausting the stack

struct Position {
  std::shared_ptr<const std::string> source;
  int line = 0;
  int column = 0;

  std::string text() const;  // "coin.prism:12:7"
};

// Throws an InputError.
[[noreturn]] void fail(const Position& at, std::string_view cause, std::string_view remedy);

// The error, with the state in which it happened.
Error in_state(const Error& error, std::string_view state);
[[noreturn]] void rethrow_in_state(const Error& error, std::string_view state);

// Counts one level of a recursion over the user's text for as long as it lives.
class Nesting {
 public:
  Nesting(int& depth, const Position& at);
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

}  // namespace dist::logic
