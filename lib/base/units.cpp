#include "base/units.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "base/strings.hpp"

namespace dist {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

// In microseconds, so that "20ms" is the double nearest to 0.02.
constexpr auto time_units = std::to_array<Unit>({{"d", 86400e6},
                                                 {"h", 3600e6},
                                                 {"m", 60e6},
                                                 {"s", 1e6},
                                                 {"ms", 1e3},
                                                 {"us", 1},
                                                 {"min", 60e6},
                                                 {"sec", 1e6}});
constexpr auto binary_units =
    std::to_array<Unit>({{"TiB", 0x1p40}, {"GiB", 0x1p30}, {"MiB", 0x1p20}, {"KiB", 0x1p10}});
constexpr auto other_size_units = std::to_array<Unit>({{"T", 0x1p40},
                                                       {"G", 0x1p30},
                                                       {"M", 0x1p20},
                                                       {"K", 0x1p10},
                                                       {"TB", 1e12},
                                                       {"GB", 1e9},
                                                       {"MB", 1e6},
                                                       {"kB", 1e3},
                                                       {"B", 1},
                                                       {"", 1}});

std::optional<double> factor_of(std::string_view name, std::span<const Unit> units) {
  for (const Unit& unit : units) {
    if (lowercase(unit.name) == lowercase(trimmed(name))) return unit.factor;
  }
  return {};
}

template <class T>
std::optional<T> parse_whole_text(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const std::string digits = replaced(text, '_', "");
  const char* const end = digits.data() + digits.size();
  T value{};
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error != std::errc{} || stop != end) return {};
  return value;
}

std::optional<std::int64_t> as_integer(double value) {
  if (value != std::floor(value) || !(std::abs(value) < 0x1p63)) return {};
  return static_cast<std::int64_t>(value);
}

// Removes a number and the unit after it from the front of `text`.
std::pair<std::optional<double>, std::string_view> take_quantity(std::string_view& text) {
  const auto take = [&](std::size_t length) {
    const std::string_view front = text.substr(0, length);
    text.remove_prefix(front.size());
    return front;
  };
  const std::optional<double> number = parse_real(take(text.find_first_not_of("0123456789._eE+-")));
  return {number >= 0.0 ? number : std::nullopt, take(text.find_first_of("0123456789"))};
}

}  // namespace

std::optional<double> parse_real(std::string_view text) {
  const std::optional<double> value = parse_whole_text<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<std::int64_t> parse_count(std::string_view text) {
  if (const auto count = parse_whole_text<std::int64_t>(text)) return count;
  const std::optional<double> value = parse_real(text);
  return value ? as_integer(*value) : std::nullopt;
}

std::optional<double> parse_duration(std::string_view text) {
  if (parse_real(text) == 0.0) return 0.0;
  text = trimmed(text);
  double microseconds = 0;
  do {
    const auto [number, unit] = take_quantity(text);
    const std::optional<double> factor = factor_of(unit, time_units);
    if (!number || !factor) return {};
    microseconds += *number * *factor;
  } while (!text.empty());
  if (!std::isfinite(microseconds)) return {};
  return microseconds / 1e6;
}

std::optional<std::int64_t> parse_size(std::string_view text) {
  text = trimmed(text);
  const auto [number, unit] = take_quantity(text);
  std::optional<double> factor = factor_of(unit, binary_units);
  if (!factor) factor = factor_of(unit, other_size_units);
  if (!number || !factor || !text.empty()) return {};
  return as_integer(*factor == 1 ? *number : std::round(*number * *factor));
}

std::string format_count(std::int64_t count) {
  std::string text = std::to_string(count);
  const std::size_t sign = count < 0 ? 1 : 0;
  for (std::size_t end = text.size(); end > sign + 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_duration(double seconds) {
  if (!(seconds < 1e15)) return "unknown";
  if (seconds < 0.9995e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1e3);
  if (seconds < 59.95) return fmt::format("{:.3g} s", seconds);
  const auto whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

std::string format_size(std::int64_t bytes) {
  for (const Unit& unit : binary_units) {
    const double amount = static_cast<double>(bytes) / unit.factor;
    if (amount >= 999.5) return fmt::format("{:.0f} {}", amount, unit.name);
    if (amount >= 1) return fmt::format("{:.3g} {}", amount, unit.name);
  }
  return fmt::format("{} B", bytes);
}

std::string spell_duration(double seconds) {
  if (seconds == 0) return "0s";
  for (const Unit& unit : time_units) {
    std::string text = fmt::format("{}{}", std::round(seconds * 1e6 / unit.factor), unit.name);
    if (parse_duration(text) == seconds) return text;
  }
  return fmt::format("{}s", seconds);
}

std::string spell_size(std::int64_t bytes) {
  for (const Unit& unit : binary_units) {
    const auto factor = static_cast<std::int64_t>(unit.factor);
    if (bytes > 0 && bytes % factor == 0) return fmt::format("{}{}", bytes / factor, unit.name);
  }
  return std::to_string(bytes);
}

}  // namespace dist
