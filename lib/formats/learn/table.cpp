#include "formats/learn/table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "formats/text/csv.hpp"

namespace dist::formats {
namespace {

constexpr std::int64_t chunk_bytes = 256 << 10;

// A name helps to find the header; a number could be any row's cell.
CsvLayout sniff_with_label(const std::string& path, std::string_view label) {
  const bool is_name = !label.empty() && !parse_cell_number(label);
  return sniff_csv(path, std::span(&label, is_name ? 1 : 0));
}

std::string describe_columns(const CsvLayout& layout) {
  if (!layout.has_header) return fmt::format("it has {} columns and no header", layout.width);
  constexpr std::size_t shown = 20;
  std::vector<std::string> names;
  for (const CsvColumn& column : layout.columns) {
    names.push_back(names.size() < shown ? in_quotes(column.name) : "...");
    if (names.size() > shown) break;
  }
  return "its columns are " + joined(names, ", ");
}

std::size_t find_label(const CsvLayout& layout, const std::string& label) {
  if (label.empty()) return layout.columns.size() - 1;
  // A number is a position, even above a header that numbers its columns from 0.
  const std::optional<std::int64_t> number = parse_integer(label);
  const bool is_position = number && 1 <= *number && std::cmp_less_equal(*number, layout.width);
  const std::optional<std::size_t> index = is_position ? *number - 1 : layout.find(label);
  const auto found = std::ranges::find(layout.columns, index, &CsvColumn::index);
  if (found == layout.columns.end()) {
    throw InputError(locate(layout.path, layout.top_offset),
                     fmt::format("the table has no column {} to take as the label; {}",
                                 in_quotes(label), describe_columns(layout)),
                     "give --label a column's name, or its number counted from 1");
  }
  return found - layout.columns.begin();
}

// Where a row's cells are.
struct Cells {
  std::vector<std::size_t> features;
  std::optional<std::size_t> label;
};

Cells match_by_name(const CsvLayout& layout, const TableColumns& columns) {
  Cells cells{.label = layout.find(columns.label_name)};
  for (const std::string& name : columns.names) {
    const std::optional<std::size_t> index = layout.find(name);
    if (!index) {
      throw InputError(locate(layout.path, layout.top_offset),
                       fmt::format("the table lacks the training data's column {}; {}",
                                   in_quotes(name), describe_columns(layout)),
                       "add or rename that column");
    }
    cells.features.push_back(*index);
  }
  return cells;
}

Cells match_by_position(const CsvLayout& layout, const TableColumns& columns) {
  Cells cells;
  for (const CsvColumn& column : layout.columns) cells.features.push_back(column.index);
  if (std::ssize(cells.features) == columns.features + 1) {
    cells.label = cells.features[columns.label_position];
    cells.features.erase(cells.features.begin() + columns.label_position);
  } else if (std::ssize(cells.features) != columns.features) {
    throw InputError(locate(layout.path, layout.top_offset),
                     fmt::format("the table has {} columns, and the training data has {} features "
                                 "and a label",
                                 layout.columns.size(), columns.features),
                     "give both tables the same columns, or both a header");
  }
  return cells;
}

Cells match(const CsvLayout& layout, const TableColumns& columns) {
  if (!layout.has_header || columns.names.empty()) return match_by_position(layout, columns);
  // The same header needs no search, and may then have names that are empty or alike.
  std::vector<std::string> header = columns.names;
  if (std::ssize(layout.columns) > columns.features) {
    header.insert(header.begin() + columns.label_position, columns.label_name);
  }
  const bool same = std::ranges::equal(header, layout.columns, {}, {}, &CsvColumn::name);
  return same ? match_by_position(layout, columns) : match_by_name(layout, columns);
}

double bounded_number(const CsvReader& reader, std::size_t index) {
  if (const std::optional<bool> truth = truth_of(reader.cell(index))) return *truth ? 1 : 0;
  const double value = reader.number(index);
  if (std::abs(value) > largest_value) {
    reader.refuse(index, in_quotes(reader.cell(index)) + " is too large", too_large_remedy);
  }
  return value;
}

// Words in the very first row are more likely a column of them than a slip.
void refuse_words(const CsvReader& reader, const Cells& cells) {
  for (const std::size_t index : cells.features) {
    const std::string_view cell = reader.text(index);
    if (parse_cell_number(cell) || truth_of(cell) || cell.find_first_of("0123456789") != cell.npos)
      continue;
    reader.refuse(
        index, in_quotes(cell) + " is not a number",
        "if this is the label, say so with --label; every other column must hold numbers");
  }
}

double target_of(const CsvReader& reader, std::optional<std::size_t> label, RowSink& sink) {
  if (!label || (sink.labels_are_optional && reader.cell(*label).empty())) return no_target;
  if (!sink.labels_are_classes) return bounded_number(reader, *label);
  return sink.class_target(reader.text(*label), reader.offset(),
                           [&](auto cause, auto remedy) { reader.refuse(*label, cause, remedy); });
}

}  // namespace

TableColumns find_columns(const std::string& path, const std::string& label) {
  const CsvLayout layout = sniff_with_label(path, label);
  if (layout.columns.size() < 2) {
    throw InputError(locate(path, layout.top_offset), "the table has only one column",
                     "give it features and a label, separated by commas, semicolons or tabs");
  }
  TableColumns columns{.features = std::ssize(layout.columns) - 1,
                       .label_position = static_cast<std::int64_t>(find_label(layout, label)),
                       .doubt = layout.doubt};
  if (layout.has_header) {
    for (const CsvColumn& column : layout.columns) columns.names.push_back(column.name);
    columns.label_name = columns.names[columns.label_position];
    columns.names.erase(columns.names.begin() + columns.label_position);
  }
  return columns;
}

void read_table(const std::string& path, const TableColumns& columns, int part, int parts,
                RowSink& sink) {
  const CsvLayout layout = sniff_with_label(path, columns.label_name);
  const Cells cells = match(layout, columns);
  if (!cells.label && !sink.labels_are_optional) {
    throw InputError(locate(path, layout.top_offset),
                     "the table has no label column; " + describe_columns(layout),
                     "give it the training data's columns");
  }
  sink.features = columns.features;

  CsvReader reader(layout, part, parts);
  learn::Examples& examples = sink.examples;
  std::optional<std::int64_t> chunk_start;
  while (reader.next_row()) {
    if (!chunk_start && part == 0) refuse_words(reader, cells);
    if (!chunk_start) chunk_start = reader.offset();
    if (reader.offset() - *chunk_start >= chunk_bytes) {
      sink.after_chunk(reader.offset() - std::exchange(*chunk_start, reader.offset()));
    }
    for (learn::Key key = 0; key < cells.features.size(); ++key) {
      const double value = bounded_number(reader, cells.features[key]);
      const auto rounded = static_cast<float>(value);
      examples.entries.push_back({key, rounded});
      examples.remainders.push_back(static_cast<float>(value - rounded));
    }
    examples.end_row(target_of(reader, cells.label, sink));
  }
  sink.after_chunk(0);
}

}  // namespace dist::formats
