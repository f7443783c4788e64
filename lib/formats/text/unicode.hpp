#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace dist::formats {

inline constexpr std::string_view not_utf8 = "the text is not UTF-8";
inline constexpr std::string_view not_utf8_remedy =
    "save the file as UTF-8, or from a spreadsheet as \"CSV UTF-8\"";

inline bool is_ascii(std::string_view text) {
  unsigned char bits = 0;  // with no early exit, the loop is vectorised
  for (const unsigned char byte : text) bits |= byte;
  return bits < 0x80;
}

// In Unicode's composed form, NFC, in which an accented letter has one encoding. Nothing if the
// text is not UTF-8.
std::optional<std::string> normalized(std::string_view text);

// Without letter case, and with plain letters for wide ones (NFKC). Text that is not UTF-8 stays.
std::string case_folded(std::string_view text);

bool has_currency_sign(std::string_view text);

}  // namespace dist::formats
