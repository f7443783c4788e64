#include <fmt/core.h>

#include <array>

#include "markov/input/prism/parser.hpp"

namespace dist::prism {
namespace {

enum Operand { lower_bound = 2, upper_bound = 3 };

bool is_optimum(std::string_view word) { return word == "min" || word == "max"; }

// Its letter, and the rest of the word. Storm's LRA is S.
std::pair<char, std::string_view> split_operator(std::string_view word) {
  if (word.starts_with("LRA")) return {'S', word.substr(3)};
  return word.empty() ? std::pair{' ', word} : std::pair{word[0], word.substr(1)};
}

bool is_function(std::string_view word) {
  return is_optimum(word) || word == "floor" || word == "ceil" || word == "round" ||
         word == "pow" || word == "mod" || word == "log" || word == "func";
}

// After a fault, a property ends at a semicolon, or outside all brackets at the end of a line or
// before another property.
void skip_property(Parser& parser) {
  Tokens& tokens = parser.tokens;
  for (int open = 0; !tokens.sees(Token::Kind::end);) {
    const Token& token = tokens.take();
    if (token.text == "(" || token.text == "[" || token.text == "{") ++open;
    if (token.text == ")" || token.text == "]" || token.text == "}") --open;
    const bool goes_on = token.text == ":" || token.text == "&" || token.text == "|" ||
                         tokens.sees("&") || tokens.sees("|") || tokens.sees("[");
    if (tokens.sees(";") || (open <= 0 && !goes_on && tokens.peek().line > token.line)) return;
    if (open <= 0 && (token.text == "]" || token.text == ")") && parser.sees_next_property())
      return;
  }
}

PropertySyntax read_property(Parser& parser) {
  Tokens& tokens = parser.tokens;
  PropertySyntax property{{.at = tokens.here()}};
  if (tokens.sees(Token::Kind::quoted) && tokens.sees(":", 1)) {
    property.name = tokens.take().unquoted();
    tokens.take();
  }
  const std::size_t start = tokens.place();
  try {
    property.value = parser.expression(Parser::Mode::property);
    const bool has_ended = tokens.sees(";") || tokens.sees(Token::Kind::end) ||
                           tokens.peek().line > tokens.previous().line ||
                           parser.sees_next_property();
    if (!has_ended) tokens.expected("an operator or ';'", "put a path formula within P=? [ ]");
  } catch (const Error& fault) {
    property.fault = fault;
    tokens.go_to(start);
    skip_property(parser);
  }
  property.text = tokens.text_since(start);
  return property;
}

}  // namespace

std::optional<Op> relation_of(std::string_view symbol) {
  if (symbol == "<") return Op::less;
  if (symbol == "<=") return Op::at_most;
  if (symbol == ">") return Op::greater;
  if (symbol == ">=") return Op::at_least;
  return std::nullopt;
}

void refuse_property(const Position& at, std::string_view kind) {
  fail(at, fmt::format("{} are not supported", kind),
       "leave it out; PRISM or Storm can check this one");
}

// P, R, S and T may be names too, as in T>5.
bool Parser::sees_operator() const {
  const auto [letter, optimum] = split_operator(tokens.peek().text);
  if (std::string_view("PRST").find(letter) == std::string_view::npos) return false;
  if (!optimum.empty() && !is_optimum(optimum)) return false;
  if (tokens.sees("{", 1) || is_optimum(tokens.peek(1).text)) return true;
  if (tokens.sees("=", 1)) return tokens.sees("?", 2);
  if (!relation_of(tokens.peek(1).text)) return false;
  for (std::size_t ahead = 2; ahead < max_nesting; ++ahead) {
    const Token& token = tokens.peek(ahead);
    const bool is_symbol = token.kind == Token::Kind::symbol || token.kind == Token::Kind::end;
    if (is_symbol && token.text.find_first_of("+-*/%^(),") != 0) return token.text == "[";
  }
  return false;
}

bool Parser::sees_next_property() const {
  if (sees_operator() || (tokens.sees(Token::Kind::quoted) && tokens.sees(":", 1))) return true;
  if (tokens.previous().text != "]" && tokens.previous().text != ")") return false;
  const bool is_temporal = tokens.sees("U") || tokens.sees("W") || tokens.sees("R");
  return tokens.sees(Token::Kind::quoted) || tokens.sees("!") || tokens.sees("(") ||
         (tokens.sees(Token::Kind::word) && !is_temporal);
}

SyntaxPtr Parser::accept_operator() {
  const Position at = tokens.here();
  if (tokens.sees("filter") && tokens.sees("(", 1)) return filter();
  if (tokens.sees("multi") && tokens.sees("(", 1)) return multi();
  if (tokens.sees("quantile") && tokens.sees("(", 1)) refuse_property(at, "quantiles");
  if (tokens.sees("<") && tokens.sees("<", 1)) refuse_property(at, "properties of games");
  if ((tokens.sees("A") || tokens.sees("E")) && tokens.sees("[", 1)) {
    Syntax node{.form = Form::query, .at = at, .letter = tokens.take().text[0]};
    tokens.take();
    node.operands = {expression(Mode::path), nullptr, nullptr};
    tokens.expect("]");
    return parsed(std::move(node));
  }
  if (!sees_operator()) return nullptr;

  const char letter = split_operator(tokens.peek().text).first;
  Syntax node{
      .form = Form::query, .at = at, .operands = {nullptr, nullptr, nullptr}, .letter = letter};
  read_question(node);
  tokens.expect("[");
  node.operands[0] = letter == 'R' || letter == 'T' ? reward_path() : expression(Mode::path);
  if (tokens.sees("|") || tokens.sees(",")) refuse_property(at, "conditional properties");
  SyntaxPtr whole = with_old_filter(parsed(std::move(node)));
  tokens.expect("]");
  return whole;
}

// From the operator's letter up to its bracket.
void Parser::read_question(Syntax& node) {
  std::string_view optimum = split_operator(tokens.take().text).second;
  if (node.letter == 'R' && tokens.sees("{")) {
    read_structure(node);
    if (tokens.sees("/")) refuse_property(node.at, "ratios of rewards");
  }
  if (optimum.empty() && is_optimum(tokens.peek().text)) optimum = tokens.take().text;
  if (!optimum.empty()) node.maximize = optimum == "max";
  node.relation = relation_of(tokens.peek().text);
  if (node.relation) {
    tokens.take();
    node.operands[1] = bound();
  } else if (!tokens.accept("=") || !tokens.accept("?")) {
    tokens.expected("=? or a threshold such as >=0.9");
  }
}

void Parser::read_structure(Syntax& node) {
  tokens.expect("{");
  if (tokens.sees(Token::Kind::quoted)) {
    node.name = tokens.take().unquoted();
  } else {
    node.operands[2] = expression();
  }
  tokens.expect("}");
}

SyntaxPtr Parser::reward_path() {
  Syntax node{Form::path, tokens.here(), {nullptr, nullptr, nullptr, nullptr}};
  if (tokens.accept("C")) {
    node.letter = 'C';
    read_bounds(node);
  } else if (tokens.accept("I")) {
    node.letter = 'I';
    tokens.expect("=");
    node.operands[upper_bound] = bound();
  } else if (tokens.accept("S") || tokens.accept("LRA")) {
    node.letter = 'S';
  } else {
    return expression(Mode::path);
  }
  return parsed(std::move(node));
}

SyntaxPtr Parser::accept_temporal(SyntaxPtr left) {
  const std::string_view word = tokens.peek().text;
  const std::string_view letters = left ? "UWR" : "FGX";
  if (word.size() != 1 || letters.find(word) == letters.npos) return nullptr;
  Syntax node{.form = Form::path, .at = tokens.here(), .letter = word[0]};
  const Nesting nesting(depth, node.at);
  tokens.take();
  node.operands = {std::move(left), nullptr, nullptr, nullptr};
  read_bounds(node);
  node.operands[1] = node.operands[0] ? expression(Mode::path) : conditional(Mode::path);
  return parsed(std::move(node));
}

void Parser::read_bounds(Syntax& node) {
  if (tokens.sees("{") && tokens.sees("discount", 1)) {
    fail(node.at, "discounted properties are not supported",
         "ask no property, and give --discount; in the PRISM language, --rewards picks the "
         "structure");
  }
  if (tokens.sees("^") || sees_bounded_structure(0) || (tokens.sees("{") && node.letter != 'C')) {
    node.operands[lower_bound] = reward_bounds();
    return;
  }
  const std::size_t start = tokens.place();
  if (tokens.sees("<=") || tokens.sees("<")) {
    node.is_strict = tokens.take().text == "<";
    node.operands[upper_bound] = length();
  } else if (node.letter == 'C') {
    return;
  } else if (tokens.sees(">=") || tokens.sees(">")) {
    node.is_strict = tokens.take().text == ">";
    node.operands[lower_bound] = length();
  } else if (tokens.accept("=")) {
    node.operands[lower_bound] = node.operands[upper_bound] = length();
  } else if (tokens.accept("[")) {
    node.operands[lower_bound] = expression();
    tokens.expect(",");
    node.operands[upper_bound] = expression();
    tokens.expect("]");
  }
  if (tokens.place() == start || !tokens.sees(",")) return;
  tokens.go_to(start);
  node.operands[lower_bound] = reward_bounds();
  node.operands[upper_bound] = nullptr;
}

SyntaxPtr Parser::length() {
  // In F<=k (a), k is no function.
  const bool is_name =
      tokens.sees(Token::Kind::word) && tokens.sees("(", 1) && !is_function(tokens.peek().text);
  const Position at = tokens.here();
  return is_name ? parsed({.form = Form::name, .at = at, .name = tokens.name("a constant")})
                 : bound();
}

SyntaxPtr Parser::filter() {
  Syntax node{.form = Form::filter, .at = tokens.here()};
  tokens.go_to(tokens.place() + 2);
  node.name = tokens.accept("+")   ? "sum"
              : tokens.accept("&") ? "forall"
              : tokens.accept("|") ? "exists"
                                   : tokens.name("a filter's name");
  tokens.expect(",");
  node.operands.push_back(expression(Mode::property));
  node.operands.push_back(tokens.accept(",") ? expression(Mode::property)
                                             : parsed(literal(Type::boolean, 1, node.at)));
  tokens.expect(")");
  return parsed(std::move(node));
}

SyntaxPtr Parser::multi() {
  Syntax node{.form = Form::multi, .at = tokens.here()};
  tokens.go_to(tokens.place() + 2);
  for (bool has_more = true; has_more; has_more = tokens.accept(",")) {
    const std::size_t start = tokens.place();
    const SyntaxPtr objective = expression(Mode::property);
    node.operands.push_back(
        parsed({Form::multi, objective->at, {objective}, tokens.text_since(start)}));
  }
  tokens.expect(")");
  return parsed(std::move(node));
}

// P=? [ F done {x=0}{max} ] is filter(max, P=? [ F done ], x=0).
SyntaxPtr Parser::with_old_filter(SyntaxPtr node) {
  const Position at = tokens.here();
  if (tokens.sees("{") && tokens.sees("discount", 1)) {
    Syntax path{.at = at};
    read_bounds(path);
  }
  if (!tokens.accept("{")) return node;
  SyntaxPtr states = expression(Mode::property);
  tokens.expect("}");
  std::string name = "state";
  while (tokens.accept("{")) {
    if (!is_optimum(tokens.peek().text)) tokens.expected("min or max");
    const std::string_view optimum = tokens.take().text;
    name = name == "state" ? optimum : "range";
    tokens.expect("}");
  }
  if (node->relation) name = "forall";
  return parsed({Form::filter, at, {std::move(node), std::move(states)}, name});
}

PropertiesSyntax parse_properties(const Source& source) {
  Parser parser(source);
  PropertiesSyntax file;
  while (!parser.tokens.sees(Token::Kind::end)) {
    if (parser.tokens.accept(";") || parser.accept_definition(file)) continue;
    file.properties.push_back(read_property(parser));
  }
  return file;
}

}  // namespace dist::prism
