#pragma once

#include "markov/input/prism/syntax.hpp"
#include "markov/input/prism/tokens.hpp"

namespace dist::prism {

// Recursive descent over what models and properties files share: expressions and definitions.
class Parser {
 public:
  enum class Mode { model, property, path };

  explicit Parser(const Source& source) : tokens(source) {}

  SyntaxPtr expression(Mode mode = Mode::model);
  // Reads a constant, a formula or a label, if one comes next.
  bool accept_definition(Definitions& into);
  // Whether what comes next cannot continue a property, and can begin another or a definition.
  bool sees_next_property() const;

  Tokens tokens;
  int depth = 0;

 private:
  SyntaxPtr conditional(Mode mode);
  SyntaxPtr binary(int least_precedence, Mode mode);
  SyntaxPtr primary(Mode mode);
  SyntaxPtr number();
  SyntaxPtr call(Mode mode);

  // In parse_properties.cpp. Those that accept return null if something else comes next.
  SyntaxPtr accept_operator();
  SyntaxPtr accept_temporal(SyntaxPtr left);
  bool sees_operator() const;
  void read_question(Syntax& node);
  SyntaxPtr reward_path();
  void read_structure(Syntax& node);
  void read_bounds(Syntax& node);
  SyntaxPtr length();
  SyntaxPtr bound();
  SyntaxPtr filter();
  SyntaxPtr multi();
  SyntaxPtr with_old_filter(SyntaxPtr node);
  // In parse_bounds.cpp.
  bool sees_bounded_structure(std::size_t ahead) const;
  SyntaxPtr reward_bounds();
};

std::optional<Op> relation_of(std::string_view symbol);
[[noreturn]] void refuse_property(const Position& at, std::string_view kind);

}  // namespace dist::prism
