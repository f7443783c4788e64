// Storm's bounds on what a path has gathered, as in F^{rew{"a"}<=5,steps<9} or F{"a"}<=5,{"b"}>2.

#include "markov/input/prism/parser.hpp"

namespace dist::prism {

// Whether {"a"} comes so far ahead, and then a bound. An old filter has none.
bool Parser::sees_bounded_structure(std::size_t ahead) const {
  if (tokens.sees("rew", ahead) && tokens.sees("{", ahead + 1)) return true;
  const std::string_view next = tokens.peek(ahead + 3).text;
  return tokens.sees("{", ahead) && tokens.sees("}", ahead + 2) &&
         (relation_of(next) || next == "=" || next == "[");
}

SyntaxPtr Parser::reward_bounds() {
  Syntax list{.form = Form::path, .at = tokens.here()};
  const bool is_braced = tokens.accept("^") || (tokens.sees("{") && !sees_bounded_structure(0));
  if (is_braced) tokens.expect("{");
  do {
    Syntax one{Form::query, tokens.here(), {nullptr, nullptr, nullptr}};
    one.letter = tokens.accept("rew") || tokens.sees("{") ? 'R' : 'T';
    if (one.letter == 'R') read_structure(one);
    if (one.letter == 'T' && !tokens.accept("steps")) tokens.accept("time");
    const auto add = [&](Op relation, SyntaxPtr limit) {
      one.relation = relation;
      one.operands[1] = std::move(limit);
      list.operands.push_back(parsed(one));
    };
    if (const std::optional<Op> relation = relation_of(tokens.peek().text)) {
      tokens.take();
      add(*relation, length());
    } else if (tokens.accept("=")) {
      add(Op::at_least, length());
      add(Op::at_most, one.operands[1]);
    } else if (tokens.accept("[")) {
      add(Op::at_least, expression());
      tokens.expect(",");
      add(Op::at_most, expression());
      tokens.expect("]");
    } else {
      tokens.expected("a bound", R"(write it as in F^{rew{"time"}<=10, steps<=5})");
    }
  } while (tokens.accept(","));
  if (is_braced) tokens.expect("}");
  return parsed(std::move(list));
}

}  // namespace dist::prism
