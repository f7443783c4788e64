#include "formats/text/table_keys.hpp"

#include <algorithm>
#include <cctype>

namespace dist::problem {
namespace {

using formats::TableOptions;

// One of the named characters, or any other for which `allows` holds.
config::Kind<char> character(const std::string& takes,
                             const std::vector<std::pair<std::string, char>>& named,
                             bool (*allows)(char)) {
  const config::Kind<char> words = config::choice<char>(named);
  return {{takes, "CHAR", config::Form::text, words.info.keywords},
          [=](std::string_view typed) -> std::optional<char> {
            if (typed == "\\t" && allows('\t')) return '\t';
            return typed.size() == 1 && allows(typed[0]) ? typed[0] : words.parse(typed);
          },
          [=](char chosen) {
            const std::string word = words.spell(chosen);
            return word.empty() ? std::string(1, chosen) : word;
          }};
}

}  // namespace

void declare_table_keys(config::Schema& schema, TableOptions& options) {
  const auto may_separate = [](char c) {
    return c == '\t' || c == ' ' || (std::ispunct(static_cast<unsigned char>(c)) != 0 && c != '"');
  };
  schema
      .add("separator", options.separator,
           character(R"(one character, "tab", "space" or "auto")",
                     {{"auto", TableOptions::automatic}, {"tab", '\t'}, {"space", ' '}},
                     may_separate),
           "What separates a table's cells: one character, tab or space")
      .for_reading();
  schema
      .add("decimal", options.decimal,
           character(R"(".", "," or "auto")", {{"auto", TableOptions::automatic}},
                     [](char c) { return c == '.' || c == ','; }),
           "A table's decimal mark; once it is given, the other mark may group thousands")
      .for_reading();
  using enum TableOptions::Header;
  schema
      .add("header", options.header,
           config::choice<TableOptions::Header>(
               {{"auto", automatic}, {"true", present}, {"false", absent}}),
           "Whether a table has a line of column names")
      .for_reading();
}

void declare_missing(config::Schema& schema, TableOptions& options) {
  schema
      .add("missing", options.missing, config::text(),
           "Further marks for a missing cell; a model remembers them")
      .example(R"(["-", "None"])")
      .for_reading();
}

}  // namespace dist::problem
