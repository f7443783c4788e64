#include "markov/input/prism/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace dist::prism {
namespace {

using Kind = Token::Kind;

bool is_digit(char c) { return '0' <= c && c <= '9'; }
bool is_letter(char c) { return c == '_' || ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z'); }
bool is_beyond_ascii(char c) { return (c & 0x80) != 0; }

template <class Test>
std::size_t end_of_run(std::string_view text, std::size_t from, const Test& test) {
  while (from < text.size() && test(text[from])) ++from;
  return from;
}

// The length of the space or comment that `rest` starts with.
std::size_t blank_length(std::string_view rest) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF", no_break_space = "\xC2\xA0";
  if (std::string_view(" \t\r\n\f").find(rest[0]) != rest.npos) return 1;
  if (rest.starts_with(byte_order_mark)) return byte_order_mark.size();
  if (rest.starts_with(no_break_space)) return no_break_space.size();
  if (rest.starts_with("//")) return std::min(rest.find_first_of("\r\n"), rest.size());
  return 0;
}

Token number_at(std::string_view rest) {
  const auto has_digit_at = [&](std::size_t k) { return k < rest.size() && is_digit(rest[k]); };
  const std::size_t whole = end_of_run(rest, 0, is_digit);
  std::size_t end = whole;
  if (has_digit_at(end + 1) && rest[end] == '.') end = end_of_run(rest, end + 1, is_digit);
  if (end + 1 < rest.size() && (rest[end] == 'e' || rest[end] == 'E')) {
    const std::size_t digits = end + (rest[end + 1] == '-' || rest[end + 1] == '+' ? 2 : 1);
    if (has_digit_at(digits)) end = end_of_run(rest, digits, is_digit);
  }
  return {end == whole ? Kind::integer : Kind::real, rest.substr(0, end)};
}

// Any stray character is a symbol, so that only the property that holds it is refused.
Token token_at(std::string_view rest) {
  if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
    return number_at(rest);
  }
  if (is_letter(rest[0])) {
    const auto continues = [](char c) { return is_letter(c) || is_digit(c); };
    return {Kind::word, rest.substr(0, end_of_run(rest, 0, continues))};
  }
  if (rest[0] == '"') {
    const std::size_t end = rest.find_first_of("\"\r\n", 1);
    if (end != rest.npos && rest[end] == '"') return {Kind::quoted, rest.substr(0, end + 1)};
  }
  for (const std::string_view symbol : {"<=>", "=>", "->", "<=", ">=", "!=", ".."}) {
    if (rest.starts_with(symbol)) return {Kind::symbol, rest.substr(0, symbol.size())};
  }
  const std::size_t length = std::clamp<std::size_t>(end_of_run(rest, 0, is_beyond_ascii), 1, 12);
  return {Kind::symbol, rest.substr(0, length)};
}

}  // namespace

// The operators of properties, such as P and F, are not here: other tools take them as names.
bool is_keyword(std::string_view word) {
  constexpr std::array keywords{"bool",       "const",     "double", "endinit", "endmodule",
                                "endrewards", "endsystem", "false",  "formula", "global",
                                "init",       "int",       "label",  "module",  "rewards",
                                "system",     "true"};
  return std::ranges::find(keywords, word) != keywords.end();
}

Tokens::Tokens(const Source& source) : name_(std::make_shared<const std::string>(source.name)) {
  std::string_view rest = source.text;
  if (rest.find('\0') != rest.npos) {
    fail({name_, 1, 1}, "this is not plain text: it is compressed, binary or UTF-16",
         "save it as UTF-8");
  }
  int line = 1, column = 1;
  while (!rest.empty()) {
    std::size_t length = blank_length(rest);
    if (length == 0) {
      Token& token = tokens_.emplace_back(token_at(rest));
      token.line = line;
      token.column = column;
      length = token.text.size();
    }
    const bool ends_line = rest[0] == '\n' || (rest[0] == '\r' && !rest.starts_with("\r\n"));
    line += ends_line ? 1 : 0;
    column = ends_line ? 1 : column + static_cast<int>(length);
    rest.remove_prefix(length);
  }
  tokens_.push_back({Kind::end, rest, line, column});
}

const Token& Tokens::take() {
  const Token& token = peek();
  if (token.kind != Kind::end) ++place_;
  return token;
}

bool Tokens::accept(std::string_view text) {
  if (!sees(text)) return false;
  take();
  return true;
}

void Tokens::expect(std::string_view text) {
  if (accept(text)) return;
  if (text == ";" && previous().line < peek().line) {
    const Token& last = previous();
    fail({name_, last.line, last.column + static_cast<int>(last.text.size())},
         fmt::format("expected ';' after '{}'", last.text), "end the statement with a semicolon");
  }
  expected(fmt::format("'{}'", text));
}

std::string Tokens::name(std::string_view what) {
  if (!sees(Kind::word)) expected(what);
  if (is_keyword(peek().text)) expected(what, "this word is reserved: choose another name");
  return std::string(take().text);
}

std::string Tokens::quoted(std::string_view what) {
  if (!sees(Kind::quoted)) expected(what, "write the name in straight double quotes");
  return take().unquoted();
}

void Tokens::expected(std::string_view what, std::string_view remedy) const {
  const bool at_end = sees(Kind::end);
  const std::string found = at_end ? "the end" : fmt::format("'{:.40}'", peek().text);
  if (!at_end && is_beyond_ascii(peek().text[0])) {
    fail(here(), fmt::format("expected {}, and found a character beyond ASCII", what),
         "retype it: an editor may have changed a quote, a dash or an arrow");
  }
  if (sees("/") && sees("*", 1)) remedy = "start a comment with //";
  fail(here(), fmt::format("expected {}, and found {}", what, found),
       remedy.empty() ? fmt::format("write {} here, or check what comes before", what) : remedy);
}

std::string Tokens::text_since(std::size_t place) const {
  std::string text;
  for (std::size_t k = place; k < place_; ++k) {
    const std::string_view before = tokens_[k > place ? k - 1 : k].text;
    if (k > place && before.end() != tokens_[k].text.begin()) text += ' ';
    text += tokens_[k].text;
  }
  return text;
}

}  // namespace dist::prism
