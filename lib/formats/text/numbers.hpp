#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

namespace dist::formats {

// All of `text` as a number with a decimal point. It may be infinite or NaN.
inline std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.begin(), end, value);
  if (stop != end || error == std::errc::invalid_argument) return std::nullopt;
  // from_chars does not say whether the number was too large or too small.
  if (error != std::errc{}) return std::strtod(std::string(text).c_str(), nullptr);
  return value;
}

// All of `text` as a whole number, which may be spelled 3.0 or 1e6.
inline std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t whole = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.begin(), end, whole);
  if (stop == end && error == std::errc{}) return whole;
  const std::optional<double> value = parse_number(text);
  if (!value || !(std::abs(*value) < 0x1p53) || *value != std::trunc(*value)) return std::nullopt;
  return static_cast<std::int64_t>(*value);
}

// The shortest digits that read back as the same number.
template <class Number>
void append_number(std::string& text, Number value) {
  std::array<char, 32> digits;
  text.append(digits.data(),
              std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

}  // namespace dist::formats
