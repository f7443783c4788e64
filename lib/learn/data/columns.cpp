#include "learn/data/columns.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "formats/text/cells.hpp"
#include "formats/text/lines.hpp"
#include "formats/text/unicode.hpp"

namespace dist::formats {
namespace {

// The levels of a category help to tell a first row from a header, if there are few enough.
constexpr std::size_t most_hinted_levels = 1000;

// The index of a column that a key names.
std::size_t find_column(const CsvLayout& layout, const std::string& typed, std::string_view key) {
  if (const auto index = layout.find_name_or_number(trimmed(typed))) return *index;
  layout.refuse(fmt::format("the table has no column {} for data.{}; {}", in_quotes(typed), key,
                            layout.describe_columns()),
                fmt::format("give --{} a column's name, or its number counted from 1", key));
}

// Which cells of a row a key lists. An item may list several columns, unless it is the name of one.
std::vector<bool> listed_in(const CsvLayout& layout, const std::vector<std::string>& items,
                            std::string_view key, bool must_exist = true) {
  std::vector<bool> is_listed(layout.width);
  for (const std::string& item : items) {
    for (const std::string& name : layout.find(item) ? std::vector{item} : split(item, ',')) {
      if (must_exist || layout.find_name_or_number(trimmed(name)))
        is_listed[find_column(layout, name, key)] = true;
    }
  }
  return is_listed;
}

bool is_numeral(const std::string& text) { return parse_cell_number(text).has_value(); }

// Takes the columns that `ignore` lists out of the layout, and returns their positions in it. In a
// table that is not the first, a name may be absent.
std::vector<std::int64_t> drop_ignored(CsvLayout& layout, const std::vector<std::string>& ignore,
                                       bool must_exist) {
  const std::vector<bool> is_ignored = listed_in(layout, ignore, "ignore", must_exist);
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 0; i < std::ssize(layout.columns); ++i) {
    if (is_ignored[layout.columns[i].index]) positions.push_back(i);
  }
  std::erase_if(layout.columns, [&](const CsvColumn& column) { return is_ignored[column.index]; });
  return positions;
}

// The names that the user gave help to find the header; a position could be any row's cell.
LayoutHints hints_of(const DataOptions& options) {
  LayoutHints hints{.names = options.ignore};
  hints.names.insert(hints.names.end(), options.categorical.begin(), options.categorical.end());
  hints.names.insert(hints.names.end(), {options.label, options.weight, options.offset});
  std::erase_if(hints.names, is_numeral);
  return hints;
}

// With the marks of the training table too. An item may list several, unless it is a number.
TableOptions with_marks(TableOptions options, const std::vector<std::string>& remembered) {
  for (const std::string& item : std::exchange(options.missing, remembered)) {
    for (const std::string& typed : is_numeral(item) ? std::vector{item} : split(item, ',')) {
      const std::optional<std::string> mark = normalized(trimmed(typed));
      if (!mark) throw InputError("data.missing", not_utf8, "give the marks in UTF-8");
      if (std::ranges::count(options.missing, *mark) == 0) options.missing.push_back(*mark);
    }
  }
  return options;
}

MatchedTable match_by_name(const CsvLayout& layout, const TableColumns& columns) {
  MatchedTable table{.label = layout.find(columns.label_name)};
  for (const std::string& name : columns.names) {
    const std::optional<std::size_t> index = layout.find(name);
    if (!index) {
      layout.refuse(fmt::format("the table lacks the training data's column {}; {}",
                                in_quotes(name), layout.describe_columns()),
                    "add or rename that column");
    }
    table.features.push_back(*index);
  }
  return table;
}

// Without names, a table that is as wide as the training table loses the same columns.
MatchedTable match_by_position(const CsvLayout& layout, const TableColumns& columns,
                               bool is_trimmed) {
  const std::int64_t width = std::ssize(layout.columns);
  const bool is_whole = !is_trimmed && width == columns.features + 1 + std::ssize(columns.ignored);
  if (!is_whole && !is_trimmed && !columns.ignored.empty() && width > columns.features) {
    layout.refuse("training ignored some columns, and it is not clear which of these they are",
                  "set ignore to their numbers (--ignore 1), or give both tables a header");
  }
  MatchedTable table;
  for (std::int64_t i = 0; i < width; ++i) {
    if (is_whole && std::ranges::count(columns.ignored, i) > 0) continue;
    table.features.push_back(layout.columns[i].index);
  }
  if (std::ssize(table.features) == columns.features + 1) {
    table.label = table.features[columns.label_position];
    table.features.erase(table.features.begin() + columns.label_position);
  } else if (std::ssize(table.features) != columns.features) {
    layout.refuse(fmt::format("the table has {} columns, and the training data has {} features "
                              "and a label",
                              layout.columns.size(), columns.features),
                  "give both tables the same columns or a header, or set ignore (--ignore)");
  }
  return table;
}

MatchedTable match(CsvLayout layout, const TableColumns& columns, const DataOptions& options,
                   bool is_for_predictions) {
  const bool by_name = layout.has_header && !columns.names.empty();
  // A data set's `ignore` is about its first table, and its numbers may not fit another.
  std::vector<std::string> ignore = options.ignore;
  if (by_name && !is_for_predictions) std::erase_if(ignore, is_numeral);
  if (!by_name && !ignore.empty() && !options.weight.empty()) ignore.push_back(options.weight);
  if (!by_name && (is_for_predictions || !ignore.empty()) && !options.offset.empty()) {
    ignore.push_back(options.offset);
  }
  const bool is_trimmed = !drop_ignored(layout, ignore, is_for_predictions).empty();
  if (!by_name) return match_by_position(layout, columns, is_trimmed);
  // The same header needs no search, and may then have names that are empty or alike.
  std::vector<std::string> header = columns.names;
  if (std::ssize(layout.columns) > columns.features) {
    header.insert(header.begin() + columns.label_position, columns.label_name);
  }
  const bool same = std::ranges::equal(header, layout.columns, {}, {}, &CsvColumn::name);
  return same ? match_by_position(layout, columns, true) : match_by_name(layout, columns);
}

// As the features are found: by name, or by position in a table as wide as the training table. The
// key of a data set is about its first table, and that of a prediction about this one.
std::size_t find_offset(const CsvLayout& layout, const TableColumns& columns,
                        const DataOptions& options, bool is_for_predictions) {
  const bool is_given = !options.offset.empty();
  if (is_given && is_for_predictions) return find_column(layout, options.offset, "offset");
  if (layout.has_header && !columns.offset_name.empty()) {
    if (const auto named = layout.find(columns.offset_name)) return *named;
  } else if (std::ssize(layout.columns) == columns.features + 1 + std::ssize(columns.ignored)) {
    return layout.columns[columns.offset_position.value_or(0)].index;
  } else if (is_given) {
    return find_column(layout, options.offset, "offset");
  }
  layout.refuse(fmt::format("the table lacks the training data's offset{}; {}",
                            columns.offset_name.empty() ? "" : " " + in_quotes(columns.offset_name),
                            layout.describe_columns()),
                is_for_predictions
                    ? "name its column with --offset, or add one; an offset of 0 predicts the rate"
                    : "add or rename that column");
}

}  // namespace

TableColumns find_columns(const std::string& path, const DataOptions& options) {
  CsvLayout layout = read_layout(path, with_marks(options.layout, {}), hints_of(options));
  const std::vector<bool> is_listed = listed_in(layout, options.categorical, "categorical");
  TableColumns columns{.has_decimal_comma = layout.comma_is_decimal, .missing = layout.missing};
  std::vector<std::string> unused = options.ignore;
  if (!options.weight.empty()) {
    const std::size_t index = find_column(layout, options.weight, "weight");
    const auto column = std::ranges::find(layout.columns, index, &CsvColumn::index);
    if (column != layout.columns.end()) columns.weight_name = column->name;
    unused.push_back(options.weight);
  }
  if (!options.offset.empty()) {
    const std::size_t index = find_column(layout, options.offset, "offset");
    const auto column = std::ranges::find(layout.columns, index, &CsvColumn::index);
    if (column == layout.columns.end()) {
      layout.refuse("the offset's column has no name", "give it one in the header");
    }
    columns.offset_position = column - layout.columns.begin();
    columns.offset_name = column->name;
    unused.push_back(options.offset);
  }
  columns.ignored = drop_ignored(layout, unused, true);
  if (layout.columns.size() < 2) {
    layout.refuse(
        layout.columns.empty() ? "every column is ignored" : "the table has only one column",
        "give it features and a label, or set separator (--separator)");
  }
  columns.features = std::ssize(layout.columns) - 1;
  const auto label =
      options.label.empty()
          ? layout.columns.end() - 1
          : std::ranges::find(layout.columns, find_column(layout, options.label, "label"),
                              &CsvColumn::index);
  if (label == layout.columns.end())
    layout.refuse("the label's column is ignored", "set label to another one (--label)");
  columns.label_position = label - layout.columns.begin();
  columns.label_name = label->name;
  columns.label_is_listed = is_listed[label->index];
  columns.encoding.hash_bits = options.hash_bits;
  for (const auto& [name, index] : layout.columns) {
    if (index == label->index) continue;
    if (layout.has_header) columns.names.push_back(name);
    columns.encoding.columns.push_back(
        {.is_category = is_listed[index], .is_listed = is_listed[index]});
  }
  return columns;
}

std::vector<std::string> TableColumns::shown_names() const {
  if (!names.empty()) return names;
  std::vector<std::string> shown;
  for (std::int64_t position = 0; std::ssize(shown) <= features; ++position) {
    if (std::ranges::count(ignored, position) > 0) continue;
    shown.push_back(fmt::format("column {}", position + 1));
  }
  shown.erase(shown.begin() + label_position);
  return shown;
}

MatchedTable match_table(const std::string& path, const TableColumns& columns,
                         const DataOptions& options, const std::vector<std::string>& classes,
                         bool is_for_predictions) {
  LayoutHints hints = hints_of(options);
  hints.names.insert(hints.names.end(), columns.names.begin(), columns.names.end());
  if (std::ranges::count(hints.names, columns.label_name) == 0) {
    hints.names.push_back(columns.label_name);
  }
  hints.words = classes;
  for (const Encoding::Column& column : columns.encoding.columns) {
    if (column.levels.size() > most_hinted_levels) continue;
    hints.words.insert(hints.words.end(), column.levels.begin(), column.levels.end());
  }
  std::erase_if(hints.words, parse_cell_number);
  hints.has_decimal_comma = columns.has_decimal_comma;
  hints.may_be_one_column = columns.features == 1 && is_for_predictions;
  const CsvLayout layout = read_layout(path, with_marks(options.layout, columns.missing), hints);
  // With no names to expect and no numbers below it, a header looks like a row of new levels.
  if (layout.has_header && options.layout.header == TableOptions::Header::automatic &&
      columns.names.empty() && columns.encoding.numeric_columns() == 0) {
    layout.refuse("this line may be a header, or a row of levels that training never saw",
                  "set header (--header true or --header false)");
  }
  std::optional<std::size_t> offset;
  if (columns.offset_position) offset = find_offset(layout, columns, options, is_for_predictions);
  MatchedTable table = match(layout, columns, options, is_for_predictions);
  table.layout = layout;
  table.offset = offset;
  if (offset && (offset == table.label || std::ranges::count(table.features, *offset) > 0)) {
    layout.refuse("the offset's column is also that of a feature or of the label",
                  "give --offset another column, or give both tables a header");
  }
  if (!table.label && !is_for_predictions) {
    layout.refuse("the table has no label column; " + layout.describe_columns(),
                  "give it the training data's columns");
  }
  return table;
}

std::size_t find_weight(const CsvLayout& layout, const TableColumns& columns,
                        const DataOptions& options) {
  const bool is_named = layout.has_header && !columns.weight_name.empty();
  if (const auto named = is_named ? layout.find(columns.weight_name) : std::nullopt) return *named;
  return find_column(layout, is_named ? columns.weight_name : options.weight, "weight");
}

}  // namespace dist::formats
