#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace dist {

// Each parser takes the whole text or nothing, and allows spaces around it.

// A finite number: "0.99", "+1e-6", "1_000.5".
std::optional<double> parse_real(std::string_view text);
// A whole number: "42", "-1", "1_000", "1e6", "2.0".
std::optional<std::int64_t> parse_count(std::string_view text);
// Seconds, from "20us", "500ms", "90s", "10m", "2h", "1d" or "1h30m". Only 0 needs no unit.
std::optional<double> parse_duration(std::string_view text);
// Bytes, from "4096", "64KiB", "1.5 MiB" or "2GB". K, M, G and T alone are powers of 1024.
std::optional<std::int64_t> parse_size(std::string_view text);

// Rounded, for people: "1,200,000", "3.21 ms", "2m 05s", "1.5 GiB".
std::string format_count(std::int64_t count);
std::string format_duration(double seconds);
std::string format_size(std::int64_t bytes);
// "1 row", "1,200 rows".
std::string counted(std::int64_t count, std::string_view noun);

// Exact, for the parsers above: "10m", "64KiB".
std::string spell_duration(double seconds);
std::string spell_size(std::int64_t bytes);

}  // namespace dist
