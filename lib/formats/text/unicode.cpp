#include "formats/text/unicode.hpp"

#include <utf8proc.h>

#include <cstdlib>
#include <memory>

#include "base/strings.hpp"

namespace dist::formats {
namespace {

const utf8proc_uint8_t* code_units(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::optional<std::string> composed(std::string_view text, bool folds_case) {
  const int options =
      UTF8PROC_STABLE | UTF8PROC_COMPOSE | (folds_case ? UTF8PROC_CASEFOLD | UTF8PROC_COMPAT : 0);
  utf8proc_uint8_t* result = nullptr;
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the options are bits
  const auto flags = static_cast<utf8proc_option_t>(options);
  const auto size = utf8proc_map(code_units(text), std::ssize(text), &result, flags);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(result, std::free);
  if (size < 0) return std::nullopt;
  return std::string(result, result + size);
}

}  // namespace

std::optional<std::string> normalized(std::string_view text) {
  return is_ascii(text) ? std::string(text) : composed(text, false);
}

std::string case_folded(std::string_view text) {
  return is_ascii(text) ? lowercase(text) : composed(text, true).value_or(std::string(text));
}

bool has_currency_sign(std::string_view text) {
  if (is_ascii(text)) return text.find('$') != text.npos;
  for (utf8proc_int32_t letter = 0; !text.empty();) {
    const auto size = utf8proc_iterate(code_units(text), std::ssize(text), &letter);
    if (size < 0) break;
    if (utf8proc_category(letter) == UTF8PROC_CATEGORY_SC) return true;
    text.remove_prefix(size);
  }
  return false;
}

}  // namespace dist::formats
