#include <fmt/core.h>

#include <array>

#include "markov/input/prism/parser.hpp"

namespace dist::prism {
namespace {

[[noreturn]] void refuse_model_type(const Position& at, std::string_view type) {
  fail(at, fmt::format("{} models are not supported", type),
       "dist reads the types mdp, dtmc and ctmc; use PRISM or Storm for the others");
}

class ModelParser : Parser {
 public:
  using Parser::Parser;

  ModelSyntax run() && {
    model_.at = tokens.here();
    refuse_other_types();
    while (!tokens.sees(Token::Kind::end)) {
      if (!accept_definition(model_)) read_part();
    }
    return std::move(model_);
  }

 private:
  // Before all else, since the first syntax error in such a file would say less.
  void refuse_other_types() {
    constexpr std::array others{"ctmdp", "ma",   "pta", "pomdp", "popta", "smg",   "csg",
                                "stpg",  "tptg", "lts", "imdp",  "idtmc", "ipomdp"};
    for (; !tokens.sees(Token::Kind::end); tokens.take()) {
      const std::string_view word = tokens.peek().text;
      const bool starts_statement = tokens.place() == 0 || tokens.previous().text == ";" ||
                                    tokens.previous().text.starts_with("end");
      const bool stands_alone =
          tokens.sees(Token::Kind::word, 1) || tokens.sees(Token::Kind::end, 1);
      if (starts_statement && stands_alone && std::ranges::find(others, word) != others.end()) {
        refuse_model_type(tokens.here(), word);
      }
    }
    tokens.go_to(0);
  }

  std::optional<ModelType> accept_type() {
    if (tokens.accept("mdp") || tokens.accept("nondeterministic")) return ModelType::mdp;
    if (tokens.accept("dtmc") || tokens.accept("probabilistic")) return ModelType::dtmc;
    if (tokens.accept("ctmc") || tokens.accept("stochastic")) return ModelType::ctmc;
    return std::nullopt;
  }

  void read_part() {
    const Position at = tokens.here();
    if (const std::optional<ModelType> type = accept_type()) {
      if (std::exchange(has_type_, true)) fail(at, "the model's type is given twice", "remove one");
      model_.type = *type;
    } else if (tokens.accept("global")) {
      model_.globals.push_back(declaration());
    } else if (tokens.accept("module")) {
      model_.modules.push_back(module_body());
    } else if (tokens.accept("rewards")) {
      model_.rewards.push_back(rewards(at));
    } else if (tokens.accept("init")) {
      if (model_.initial) fail(at, "this is a second init block", "join their conditions with &");
      model_.initial = expression();
      tokens.expect("endinit");
    } else if (tokens.accept("system")) {
      const bool is_named = tokens.sees(Token::Kind::quoted) && !tokens.sees("|", 1);
      std::string name = is_named ? tokens.take().unquoted() : "";
      model_.systems.emplace_back(std::move(name), composition(Process::Kind::interleaved));
      tokens.expect("endsystem");
    } else if (tokens.sees("observables") || tokens.sees("observable") || tokens.sees("player")) {
      refuse_model_type(at, tokens.sees("player") ? "game" : "pomdp");
    } else {
      tokens.expected("mdp, dtmc, const, formula, label, global, module, rewards, init or system",
                      "start a statement with one of these words");
    }
  }

  Declaration declaration() {
    Declaration variable{.at = tokens.here(), .name = tokens.name("a variable's name")};
    tokens.expect(":");
    if (tokens.sees("clock")) refuse_model_type(tokens.here(), "timed (pta)");
    if (tokens.accept("bool")) {
      variable.type = Type::boolean;
    } else if (!tokens.accept("int")) {
      if (!tokens.accept("[")) tokens.expected("bool, int or a range such as [0..9]");
      variable.low = expression();
      tokens.expect("..");
      variable.high = expression();
      tokens.expect("]");
    }
    if (tokens.accept("init")) variable.initial = expression();
    tokens.expect(";");
    return variable;
  }

  ModuleSyntax module_body() {
    ModuleSyntax result{.at = tokens.here(), .name = tokens.name("a module's name")};
    if (tokens.accept("=")) {
      result.base = tokens.name("the name of the module to copy");
      tokens.expect("[");
      do {
        const Position at = tokens.here();
        const std::string old_name = tokens.name("a name to replace");
        tokens.expect("=");
        if (!result.renaming.emplace(old_name, tokens.name("its new name")).second) {
          fail(at, fmt::format("{} is renamed twice", old_name), "remove one of the two");
        }
      } while (tokens.accept(","));
      tokens.expect("]");
    } else {
      while (tokens.sees("[") || tokens.sees(":", 1)) {
        if (tokens.sees("[")) {
          result.commands.push_back(command());
        } else {
          result.variables.push_back(declaration());
        }
      }
    }
    if (tokens.sees("invariant")) refuse_model_type(tokens.here(), "timed (pta)");
    if (!tokens.accept("endmodule")) {
      tokens.expected("endmodule", "start a command with [] or [action], and end with endmodule");
    }
    return result;
  }

  std::string action() {
    tokens.expect("[");
    std::string name = tokens.sees("]") ? "" : tokens.name("an action's name");
    tokens.expect("]");
    return name;
  }

  CommandOf<SyntaxPtr> command() {
    CommandOf<SyntaxPtr> result{.at = tokens.here(), .action = action(), .guard = expression()};
    tokens.expect("->");
    if ((tokens.sees("(") && tokens.sees("'", 2)) ||
        (tokens.sees("true") && !tokens.sees("?", 1))) {
      result.updates.push_back({parsed(literal(Type::integer, 1, result.at)), assignments()});
      if (tokens.sees("+")) tokens.expected("';'", "give each of several updates a probability");
    } else {
      do {
        if (tokens.sees("[")) refuse_model_type(tokens.here(), "interval (imdp, idtmc)");
        auto& update = result.updates.emplace_back(expression());
        if (!tokens.accept(":")) tokens.expected("':'", "write an update as 0.5 : (x'=x+1)");
        update.assignments = assignments();
      } while (tokens.accept("+"));
    }
    tokens.expect(";");
    return result;
  }

  std::vector<AssignmentOf<SyntaxPtr>> assignments() {
    std::vector<AssignmentOf<SyntaxPtr>> all;
    if (tokens.accept("true")) return all;
    do {
      tokens.expect("(");
      auto& one =
          all.emplace_back(AssignmentOf<SyntaxPtr>{tokens.here(), tokens.name("a variable")});
      if (!tokens.accept("'")) tokens.expected("a prime (')", "write an update as (x'=x+1)");
      tokens.expect("=");
      one.value = expression();
      tokens.expect(")");
    } while (tokens.accept("&"));
    return all;
  }

  RewardsSyntax rewards(const Position& at) {
    RewardsSyntax result{.at = at};
    const bool is_guard = tokens.sees(":", 1) || tokens.sees("&", 1) || tokens.sees("|", 1);
    if (tokens.sees(Token::Kind::quoted) && !is_guard) result.name = tokens.take().unquoted();
    while (!tokens.accept("endrewards")) {
      auto& item = result.items.emplace_back();
      if (tokens.sees("[")) item.action = action();
      item.guard = expression();
      tokens.expect(":");
      item.value = expression();
      tokens.expect(";");
    }
    return result;
  }

  // ||| binds less tightly than ||, and that less than |[a]|.
  Process composition(Process::Kind kind) {
    const bool is_loosest = kind == Process::Kind::interleaved;
    Process result{kind, tokens.here()};
    const Nesting nesting(depth, result.at);
    while (true) {
      result.operands.push_back(is_loosest ? composition(Process::Kind::parallel) : restricted());
      if (!tokens.sees("|") || !tokens.sees("|", 1) || tokens.sees("|", 2) != is_loosest) break;
      tokens.go_to(tokens.place() + (is_loosest ? 3 : 2));
    }
    return result;
  }

  Process restricted() {
    Process left = relabelled(atom());
    if (!tokens.sees("|") || !tokens.sees("[", 1)) return left;
    Process result{Process::Kind::restricted, tokens.here()};
    const Nesting nesting(depth, result.at);
    tokens.go_to(tokens.place() + 2);
    result.actions = action_list(false, "]");
    tokens.expect("|");
    result.operands.push_back(std::move(left));
    result.operands.push_back(relabelled(atom()));
    return result;
  }

  Process relabelled(Process inner) {
    const bool hides = tokens.accept("/");
    if (!hides && !tokens.sees("{")) return inner;
    Process result{Process::Kind::renamed, tokens.here()};
    const Nesting nesting(depth, result.at);
    tokens.expect("{");
    result.actions = action_list(!hides, "}");
    result.operands.push_back(std::move(inner));
    return relabelled(std::move(result));
  }

  Renaming action_list(bool with_new_names, std::string_view end) {
    Renaming actions;
    do {
      std::string& new_name = actions[tokens.name("an action's name")];
      if (!with_new_names) continue;
      if (!tokens.accept("<") || !tokens.accept("-")) tokens.expected("'<-'");
      new_name = tokens.name("the action's new name");
    } while (tokens.accept(","));
    tokens.expect(end);
    return actions;
  }

  Process atom() {
    const Position at = tokens.here();
    if (tokens.sees(Token::Kind::quoted)) {
      return {Process::Kind::reference, at, tokens.take().unquoted()};
    }
    if (!tokens.accept("(")) return {Process::Kind::module, at, tokens.name("a module's name")};
    Process inner = composition(Process::Kind::interleaved);
    tokens.expect(")");
    return inner;
  }

  ModelSyntax model_;
  bool has_type_ = false;
};

}  // namespace

ModelSyntax parse_model(const Source& source) { return ModelParser(source).run(); }

}  // namespace dist::prism
