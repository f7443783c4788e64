#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace dist::prism {

// Limits, which keep a hostile or generated file from exhausting the stack or the memory.
inline constexpr std::int64_t max_source_bytes = 16 << 20;
inline constexpr int max_nesting = 1000;
inline constexpr std::int64_t max_expression_size = 1'000'000;  // with its formulas expanded
inline constexpr std::int64_t max_model_size = 10'000'000;      // operators in all modules

struct Source {
  std::string name;  // of the file, or the flag that gave the text
  std::string text;
};

Source read_source(const std::string& path);

struct Position {
  std::shared_ptr<const std::string> source;
  int line = 0;
  int column = 0;

  std::string text() const;  // "coin.prism:12:7"
};

// Throws an InputError.
[[noreturn]] void fail(const Position& at, std::string_view cause, std::string_view remedy);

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

}  // namespace dist::prism
