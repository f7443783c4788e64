#include "learn/service/data_settings.hpp"

#include "formats/text/table_keys.hpp"
#include "learn/data/examples.hpp"

namespace dist::problem {

// The generator's model is 1 wider, as its features count from 1.
constexpr std::int64_t most_features = learn::max_feature - 1;

void DataSettings::declare(config::Schema& schema) {
  using namespace config;
  schema.table("data", "The rows to learn from");
  schema.add("train", train, input_path(), "LIBSVM files or tables, plain or gzipped")
      .example("\"train.svm\"")
      .excludes("data.generator");
  schema.add("test", test, input_path(), "Rows to score the model on").example("\"test.svm\"");
  schema
      .add("label", tables.label, text(),
           "A table's label column, by name or from 1; default: the last")
      .example("\"quality\"");
  schema.add("ignore", tables.ignore, text(), "Columns to leave out, by name or from 1");
  schema
      .add("categorical", tables.categorical, text(),
           "Columns to take as categories, with each spelling a level of its own")
      .example("[\"zip\"]");
  declare_missing(schema, tables.layout);
  schema.add("weight", tables.weight, text(), "A table's column of row weights")
      .example("\"exposure\"");
  schema
      .add("hash_bits", hash_bits, count(1, 30),
           "Hash the levels of categories into this many bits, and keep no names")
      .example("24");
  declare_table_keys(schema, tables.layout);
  schema
      .add("standardize", standardize, boolean(),
           "Penalise the weights of columns scaled to variance 1; default: for tables only")
      .example("true");
  schema.add("generator", generator, keyword({"sparse"}), "Make rows up, like texts in two classes")
      .starter("\"sparse\"")
      .excludes("data.train");
  schema.add("rows", rows, count(100, 1'000'000'000'000), "Rows to generate; default: 100,000")
      .example("100_000");
  schema
      .add("features", features, count(1, most_features),
           "The width of a LIBSVM model's weights; or features to generate, by default 100,000")
      .example("100_000");
  schema.add("words", words, count(1, 100'000), "Features drawn for a generated row; default: 50")
      .example("50");
}

void DataSettings::check(const config::Schema& schema, int workers) {
  tables.hash_bits = hash_bits.value_or(0);
  if (generator.empty()) {
    if (train.empty()) {
      schema.refuse("data.train", "there is nothing to train on",
                    "give --train FILE, or --generator sparse");
    }
    for (const char* key : {"data.rows", "data.words"}) {
      if (schema.given(key)) schema.refuse(key, "this is for a generator", "leave it out");
    }
  } else {
    if (const std::string key = tables.key_for_tables(); !key.empty()) {
      schema.refuse(key, "this is for a table", "leave it out");
    }
    rows = rows.value_or(100'000);
    features = features.value_or(100'000);
    words = words.value_or(50);
  }
  if (rows && *rows / std::max(workers, 1) >= std::numeric_limits<std::int32_t>::max()) {
    schema.refuse("data.rows", "a rank would have over 2 billion rows", "use more ranks");
  }
}

}  // namespace dist::problem
