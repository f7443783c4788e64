#include "base/config/render.hpp"
#include "base/config/sweep.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

using namespace dist;
using namespace dist::config;

namespace {

struct Keys {
  Keys() {
    schema.table("model", "");
    schema.add("size", size, count(1), "");
    schema.add("labels", labels, text(), "");
    schema.add_table("constants", constants, scalar(), "");
    schema.add_table("columns", columns, text(), "");
    declare(schema, sweep);
  }

  int size = 3;
  Words labels;
  Entries constants;
  Entries columns;
  SweepOptions sweep;
  Schema schema;
};

Experiment with_flags(const std::vector<FlagValue>& flags, Experiment experiment = {}) {
  apply_flags(experiment, Keys().schema, flags);
  return experiment;
}

}  // namespace

TEST_CASE("a flag overrides the file, and a table is merged entry by entry") {
  const ScratchFolder scratch;
  const std::string file =
      scratch.write("e.toml", "[model]\nsize = 5\nconstants = {K = 2, p = 0.5}");
  Keys keys;
  keys.schema.assign(
      with_flags({{"size", "1e3"}, {"constants", "K=4, on=true"}, {"columns", "state=a,b,next=c"}},
                 read_experiment(file))
          .settings);
  CHECK(keys.size == 1000);
  CHECK(keys.constants == Entries{{"K", "4"}, {"on", "true"}, {"p", "0.5"}});
  CHECK(keys.columns == Entries{{"next", "c"}, {"state", "a,b"}});
}

TEST_CASE("commas sweep a key, or one entry of a table") {
  const Keys keys;
  const Experiment experiment = with_flags({{"size", "1,2"}, {"constants", "K=2,4,p=0.7"}});
  const std::vector<Point> points = expand(experiment, keys.schema, {});
  REQUIRE(points.size() == 4);
  CHECK(points[1].folder == "size-1_K-4");
  const Settings second = settings_at(experiment, points[1]);
  CHECK(second.at("model.constants.K").words == Words{"4"});
  CHECK(second.at("model.constants.p").words == Words{"0.7"});
}

TEST_CASE("what is rendered reads back as it was typed") {
  const std::string word = GENERATE("007", "1e3", "2.50", "0.1", "-4", "true", "a \"b\" \\", "inf");
  Keys typed;
  const Settings settings = with_flags({{"constants", "x=" + word}, {"labels", word}}).settings;
  typed.schema.assign(settings);

  const ScratchFolder scratch;
  std::vector<FlagValue> flags;
  for (const std::string& assignment : assignments(typed.schema, settings))
    flags.push_back({"set", assignment});
  for (const Experiment& again :
       {with_flags(flags),
        read_experiment(scratch.write("c.toml", render_config(typed.schema, "j")))}) {
    Keys read;
    read.schema.assign(again.settings);
    CHECK(read.constants == Entries{{"x", word}});
    CHECK(read.labels == Words{word});
  }
}

TEST_CASE("a faulty key is refused with its place and a remedy") {
  const auto assign = [](const Settings& settings) { Keys().schema.assign(settings); };
  CHECK_THROWS_WITH(assign({{"model.sise", {{"1"}, false, "e.toml:2"}}}),
                    mentions("e.toml:2") && mentions("did you mean model.size?"));
  CHECK_THROWS_WITH(assign({{"model.size", {{"0"}}}}), mentions("at least 1"));
  CHECK_THROWS_WITH(assign({{"model.constants", {{"K=4"}}}}), mentions("a table of names"));
  CHECK_THROWS_WITH(with_flags({{"constants", "K"}}), mentions("has no value"));
  CHECK_THROWS_WITH(with_flags({{"constants", "a b=1"}}), mentions("is not a name"));
}
