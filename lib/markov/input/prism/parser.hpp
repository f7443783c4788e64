#pragma once

#include "markov/input/prism/syntax.hpp"
#include "markov/input/prism/tokens.hpp"

namespace dist::prism {

// Recursive descent over what models and properties files share: expressions and definitions.
class Parser {
 public:
  enum class Mode { model, property, path };

  explicit Parser(const Source& source) : tokens(source) {}

  ExprPtr expression(Mode mode = Mode::model);
  // Reads a constant, a formula or a label, if one comes next.
  bool accept_definition(Definitions& into);

  Tokens tokens;
  int depth = 0;

 private:
  ExprPtr conditional(Mode mode);
  ExprPtr binary(int least_precedence, Mode mode);
  ExprPtr primary(Mode mode);
  ExprPtr number();
  ExprPtr call(Mode mode);

  // In parse_properties.cpp. Those that accept return null if something else comes next.
  ExprPtr accept_operator();
  ExprPtr accept_temporal(ExprPtr left);
  bool sees_operator() const;
  void read_question(Expr& node);
  ExprPtr reward_path();
  void read_steps(Expr& node);
  ExprPtr bound();
  ExprPtr filter();
  ExprPtr with_old_filter(ExprPtr node);
};

[[noreturn]] void refuse_property(const Position& at, std::string_view kind);

}  // namespace dist::prism
