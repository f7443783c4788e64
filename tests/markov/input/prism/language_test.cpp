#include <fmt/core.h>

#include <set>

#include "base/strings.hpp"
#include "markov/input/prism/model.hpp"
#include "markov/input/prism/successors.hpp"
#include "markov/logic/evaluate.hpp"
#include "support/catch.hpp"

namespace dist::prism {
namespace {

double value_of(const std::string& text) {
  return evaluate(*Scope().resolve(*parse_expression({"text", text})), nullptr);
}

// The choices of each initial state, as "action payoff: probability (state) ...".
std::multiset<std::string> first_choices(const std::string& text,
                                         const Model::Constants& constants = {}) {
  const Model model({"m.prism", text}, std::nullopt, constants);
  const Program& program = model.program();
  Successors system(program, {.rewards = std::vector<int>(program.rewards.empty() ? 0 : 1),
                              .number_actions = true});
  markov::Model graph;
  graph.rewards.resize(system.payoff_kinds());
  Array<Word> next;
  markov::Choices choices(program.words, true, graph, next);
  system.initial_states([&](const Word* state) { system.expand(state, choices); });

  std::multiset<std::string> lines;
  for (Index row = 0; row < graph.rows(); ++row) {
    std::string line = system.action_name(graph.action[row]);
    line += graph.rewards.empty() ? ":" : fmt::format(" {}:", graph.rewards[0][row]);
    for (const std::size_t k : graph.transitions_of(row)) {
      line +=
          fmt::format(" {} {}", graph.probability[k], program.describe(&next[k * program.words]));
    }
    lines.insert(line);
  }
  return lines;
}

using Lines = std::multiset<std::string>;

TEST_CASE("operators bind and compute as the language says") {
  const auto [text, value] = GENERATE(table<std::string, double>({{"22/8", 2.75},
                                                                  {"1-2-3", -4},
                                                                  {"-2^2", 4},
                                                                  {"2^3^2", 512},
                                                                  {"2*3^2", 18},
                                                                  {"2^-1.0", 0.5},
                                                                  {"mod(-7,3)", 2},
                                                                  {"-7%3", 2},
                                                                  {"2*7%4", 6},
                                                                  {"17%10%4", 3},
                                                                  {"2^3%5", 3},
                                                                  {"7%4^2", 9},
                                                                  {"round(-1.5)", -1},
                                                                  {"round(2.5)", 3},
                                                                  {"ceil(-0.5)", 0},
                                                                  {"log(8,2)", 3},
                                                                  {"func(floor,2.9)", 2},
                                                                  {"min(3)", 3},
                                                                  {"max(1,2.5,2)", 2.5},
                                                                  {".5e1", 5},
                                                                  {"!1=2", 1},
                                                                  {"true=!false&false", 0},
                                                                  {"false=>false=>false", 1},
                                                                  {"true|false<=>false", 0},
                                                                  {"false?1:true?2:3", 2},
                                                                  {"1<2=true", 1},
                                                                  {"0=0|pow(2,-1)>0", 1},
                                                                  {"0>0?mod(1,0):7", 7}}));
  CAPTURE(text);
  CHECK(value_of(text) == value);
}

TEST_CASE("a probability is right to its last digit, and may cancel to nothing") {
  CHECK(first_choices("module m x:[0..3]; [] true -> 0.999:(x'=1) + 1-0.999:(x'=2) + "
                      "1-0.7-0.3:(x'=9); endmodule") == Lines{"m.1: 0.999 (x=1) 0.001 (x=2)"});
}

TEST_CASE("synchronised commands multiply, and read the old state") {
  CHECK(first_choices(R"(
    module a x:[0..2]; [go] true -> 0.5:(x'=y) + 0.5:(x'=2); [go] x=0 -> true; [no] true -> true; endmodule
    module b y:[-1..1] init 1; [go] true -> (y'=x-1); [no] false -> true; endmodule
    rewards true:1; [go] true:2; [go] x=0:4; [] true:8; endrewards)") ==
        Lines{"go 7: 0.5 (x=1, y=-1) 0.5 (x=2, y=-1)", "go#2 7: 1 (x=0, y=-1)"});
}

TEST_CASE("a chain averages its choices and their rewards") {
  CHECK(first_choices(
            "probabilistic module m x:[0..2]; [a] true -> (x'=1); [] true -> (x'=2); endmodule "
            "rewards [a] true:4; true:1; endrewards") == Lines{"(mixed) 3: 0.5 (x=2) 0.5 (x=1)"});
}

TEST_CASE("a deadlock stays put, with its state reward alone") {
  CHECK(first_choices(
            "module m x:bool; [] x -> true; endmodule rewards [] true:4; true:1; endrewards") ==
        Lines{"(deadlock) 1: 1 (x=false)"});
}

TEST_CASE("a renaming is simultaneous, and reaches into formulas but not labels") {
  CHECK(first_choices(R"(formula ahead = x>y; label "top" = x=2; const A = 1; const B;
    module a x:[0..2] init 2*A; [p] !ahead & "top" -> (x'=y-1); endmodule
    module b = a [x=y, y=x, A=B, p=q] endmodule)",
                      {{"B", "0"}}) == Lines{"q: 1 (x=2, y=1)"});
}

TEST_CASE("a system block decides what synchronises") {
  const std::string modules =
      "module a x:bool; [s] true -> (x'=true); endmodule "
      "module b = a [x=y] endmodule module c = a [x=z, s=t] endmodule ";
  const auto with = [&](const char* system) {
    return first_choices(modules + "system " + system + " endsystem");
  };
  CHECK(with("a ||| b || c{t<-s}") ==
        Lines{"s: 1 (x=true, y=false, z=false)", "s#2: 1 (x=false, y=true, z=true)"});
  CHECK(with("(a || b)/{s} |[t]| c") == Lines{"a.1: 1 (x=true, y=true, z=false)"});
}

TEST_CASE("an init block is searched without walking through wide ranges") {
  CHECK(first_choices(
            "global n:int; module m x:[0..3]; w:[0..2000000000]; [] true -> true; endmodule "
            "init n=-5 & w=7 & (x=1|x=3) endinit") ==
        Lines{"m.1: 1 (n=-5, x=1, w=7)", "m.1: 1 (n=-5, x=3, w=7)"});
}

TEST_CASE("a fault names its place and cause") {
  const auto [text, message] = GENERATE(table<std::string, std::string>(
      {{"pta module m endmodule", "m.prism:1:1: pta models"},
       {"const N=1;\nsmg player p m endplayer", "2:1: smg models"},
       {"module m x:clock; endmodule", "(pta) models"},
       {"module m x:[0..1]\n[] true -> true; endmodule", "1:18: expected ';'"},
       {"module m x:[0..1]; [] y=0 -> true; endmodule",
        "1:23: there is no variable, constant or formula y"},
       {"module m x:[0..1]; [] x -> true; endmodule", "a guard must be a Boolean"},
       {"module m x:[0..1]; [] true -> (x'=x/1); endmodule", "must be an integer"},
       {"module m x:[0..1]; [] true -> (x'=x+2); endmodule",
        "to 2, outside its range [0..1], in state (x=0)"},
       {"module m x:bool; [] true -> 0.5:true + 0.4:true; endmodule",
        "sum to 0.9, not 1, in state (x=false)"},
       {"module m x:[0..K]; endmodule const K;", "--constants K=VALUE"},
       {"const a=b; const b=a; module m endmodule", "in terms of itself"},
       {"module m x:bool; endmodule module n=m[a=b] endmodule", "must rename every variable"},
       {"module m x:bool; endmodule module n [] true -> (x'=true); endmodule",
        "belongs to module m"},
       {"global g:bool; module m [a] true -> (g'=true); endmodule module n=m[u=v] endmodule",
        "both set the global g"},
       {"module m x:bool; endmodule init x & !x endinit", "no state satisfies"},
       {"const a=" + std::string(5000, '(') + "1", "nested more than 1000"}}));
  CAPTURE(text.substr(0, 100));
  CHECK_THROWS_WITH(first_choices(text), mentions(message));
}

TEST_CASE("formulas that double cannot blow up") {
  std::string text = "module m x:[0..1]; [] f60>0 -> true; endmodule formula f0=x;";
  for (int k = 0; k < 60; ++k) text += fmt::format("formula f{}=f{}+f{};", k + 1, k, k);
  CHECK_THROWS_WITH(first_choices(text), mentions("over 1,000,000 terms"));
}

TEST_CASE("only the properties that are asked need be supported") {
  Model model(
      {"m.prism", "module m x:[0..1]; endmodule rewards true:1; endrewards"},
      Source{"m.props",
             "\"ltl\": Pmax=? [ G (x=0 => F x=1) ]\nmulti(Pmax=? [ F x=1 ],\n Smax=? [ x=0 ])\n"
             "const T=2;\nRmin=? [ F^{rew{1}<=T} x=1 ];\n\"fine\": Rmin=? [ // why\n C<=T ]\nT>1"},
      {});
  const auto ask = [&](const std::string& name) { return model.properties(std::vector{name})[0]; };
  CHECK_THROWS_WITH(ask("ltl"), mentions("m.props:1:17: LTL"));
  CHECK_THROWS_WITH(ask("2"), mentions("long-run objectives within multi"));
  CHECK_THROWS_WITH(ask("3"), mentions("reward bounds are not supported"));
  CHECK_THROWS_WITH(ask("fien"), mentions("choose among ltl, 2, 3, fine, 5"));
  CHECK_THROWS_WITH(ask("P=? [ F x=1 ]"), mentions("depends on the policy"));
  CHECK_THROWS_WITH(ask("S=? [ x=1 ]"), mentions("depends on the policy"));
  CHECK(ask("4").name == "fine");
  CHECK(ask("fine").text == "Rmin=? [ C<=T ]");
  CHECK(ask("5").expr->value == 1);
}

TEST_CASE("a line may hold several properties") {
  const auto texts_in = [](const std::string& text) {
    std::vector<std::string> texts;
    for (const PropertySyntax& one : parse_properties({"m.props", text}).properties)
      texts.push_back((one.fault ? "faulty " : "") + one.text);
    return texts;
  };
  using Texts = std::vector<std::string>;
  CHECK(texts_in(R"(P=? [F a] R=? [C] "n": S=? [a] const k; filter(max, x) P>k%2 [X a] "init")") ==
        Texts{"P=? [F a]", "R=? [C]", "S=? [a]", "filter(max, x)", "P>k%2 [X a]", R"("init")"});
  CHECK(texts_in("multi(P=? [F a], P=? [F]) P=? [F] P>0 [F a] & P>0 [F b]") ==
        Texts{"faulty multi(P=? [F a], P=? [F])", "faulty P=? [F]", "P>0 [F a] & P>0 [F b]"});
  CHECK(texts_in("(a) U (b)") == Texts{"faulty (a) U (b)"});
}

TEST_CASE("a range steps exactly, and has both ends") {
  const auto [range, expected] =
      GENERATE(table<std::string, std::string>({{"-1:1", "-1 0 1"},
                                                {"0.1:0.1:0.3", "0.1 0.2 0.3"},
                                                {"0 : 2 : 5", "0 2 4"},
                                                {"3:3", "3"},
                                                {"0:1/3:1", "0 1/3 2/3 1"},
                                                {"1e-9:1e-9:3e-9", "1e-09 2e-09 3e-09"},
                                                {"0:24*7:400", "0 168 336"}}));
  std::vector<std::string> texts;
  for (const RangeValue& value : range_values("T", range)) texts.push_back(value.text);
  CHECK(joined(texts, " ") == expected);
  CHECK(range_values("T", "0:1/3:1")[1].number == 1.0 / 3);
  CHECK(!is_range("true?1:2"));
}

TEST_CASE("a range is for a constant that the modules and rewards do not use") {
  const Source source{"m.prism",
                      R"(const a; const b = a; const c; const d; const e; const k; const z = 0;
    formula f = b; label "l" = c > 0; label "asked" = x = k;
    module m x:[0..1]; [] "l" -> (x'=f+z); endmodule module n = m [x=y, z=d] endmodule
    rewards true : e; endrewards)"};
  CHECK(names_used(parse_model(source)) ==
        std::set<std::string>{"a", "b", "c", "d", "e", "f", "z", "\"l\"", "y"});
  Model::Constants constants{{"a", "0"}, {"c", "1"}, {"d", "0"}, {"e", "1"}, {"k", "0:2"}};
  const auto asked = Model(source, std::nullopt, constants)
                         .properties(std::vector<std::string>{R"("asked" & k<9)", "x=0"});
  REQUIRE(asked.size() == 4);
  CHECK(asked[2].constants_text() == "k=2");
  CHECK(points_of_first(asked) == 3);
  constants["d"] = "0:1";
  CHECK_THROWS_WITH(Model(source, std::nullopt, constants), mentions("the model depends on d"));
}

}  // namespace
}  // namespace dist::prism
