#pragma once

#include <vector>

#include "markov/input/prism/source.hpp"

namespace dist::prism {

struct Token {
  enum class Kind { word, integer, real, quoted, symbol, end };

  Kind kind = Kind::end;
  std::string_view text;  // as written, with any quotes
  int line = 0;
  int column = 0;

  std::string unquoted() const { return std::string(text.substr(1, text.size() - 2)); }
};

// The tokens of a source, which must outlive them, and a place among them.
class Tokens {
 public:
  explicit Tokens(const Source& source);

  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(place_ + ahead, tokens_.size() - 1)];
  }
  const Token& previous() const { return tokens_[place_ - 1]; }
  bool sees(std::string_view text, std::size_t ahead = 0) const { return peek(ahead).text == text; }
  bool sees(Token::Kind kind, std::size_t ahead = 0) const { return peek(ahead).kind == kind; }
  Position here() const { return {name_, peek().line, peek().column}; }

  const Token& take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  // A word that is no keyword. `what` is "a variable's name".
  std::string name(std::string_view what);
  std::string quoted(std::string_view what);
  [[noreturn]] void expected(std::string_view what, std::string_view remedy = {}) const;

  std::size_t place() const { return place_; }
  void go_to(std::size_t place) { place_ = place; }
  // The tokens from there to here, on one line and without comments.
  std::string text_since(std::size_t place) const;

 private:
  std::shared_ptr<const std::string> name_;
  std::vector<Token> tokens_;
  std::size_t place_ = 0;
};

bool is_keyword(std::string_view word);

}  // namespace dist::prism
