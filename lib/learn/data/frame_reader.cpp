#include "learn/data/frame_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/text/cells.hpp"
#include "formats/text/lines.hpp"
#include "formats/text/unicode.hpp"

namespace dist::formats {

std::string as_cell(std::string_view word) {
  std::string quoted = "\"";
  bool follows_break = false;
  for (const char c : word) {
    const bool is_break = c == '\n' || c == '\r';
    if (!is_break || !follows_break) quoted.append(c == '"' ? 2 : 1, is_break ? ' ' : c);
    follows_break = is_break;
  }
  quoted += '"';
  CellSplitter splitter(CellSplitter::no_separator);
  splitter.split(quoted);
  const std::optional<std::string> cell = normalized(splitter.cells()[0]);
  if (!cell) throw InputError(frame_name, "a word is not UTF-8", "decode it first");
  return *cell;
}

FrameReader::FrameReader(const Frame& frame, const std::vector<std::string>& marks)
    : frame_(frame), words_(frame.columns.size()), spellings_(words_.size()) {
  for (std::size_t j = 0; j < words_.size(); ++j) {
    const Frame::Column& column = frame.columns[j];
    const auto is_word = [&](std::int32_t code) { return code < std::ssize(column.words); };
    if (std::ssize(column.numbers) + std::ssize(column.codes) != frame.rows ||
        !(column.numbers.empty() || column.codes.empty()) ||
        !std::ranges::all_of(column.codes, is_word)) {
      throw InputError(frame_name, "the column " + in_quotes(column.name) + " does not fit it",
                       "give a number for each row, or the code of a word");
    }
    words_[j].reserve(column.words.size());
    for (const std::string& word : column.words) {
      std::string& cell = words_[j].emplace_back(as_cell(word));
      if (is_marked(cell, marks)) cell = "NA";
    }
  }
  for (const std::string& mark : marks) {
    if (const std::optional<double> value = parse_cell_number(mark))
      marked_numbers_.push_back(*value);
  }
}

std::string_view FrameReader::cell(std::size_t index) const {
  const Frame::Column& column = frame_.columns[index];
  if (column.numbers.empty()) {
    const std::int32_t code = column.codes[row_];
    return code < 0 ? std::string_view("") : words_[index][code];
  }
  const double value = given_number(index);
  if (std::isnan(value)) return "";
  // fmt turns to an exponent where Python does, so the levels are those of a saved frame.
  std::string& spelling = spellings_[index];
  const std::string digits =
      column.is_single ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  if (digits != spelling) spelling = digits;
  return spelling;
}

std::optional<double> FrameReader::try_number(std::size_t index) const {
  const std::string_view spelling = cell(index);
  if (spelling.find(',') != spelling.npos && may_group_thousands(spelling)) {
    refuse(index, "the ',' in " + in_quotes(spelling) + " may mark decimals or thousands",
           "convert the column to numbers");
  }
  return parse_cell_number(spelling);
}

double FrameReader::number(std::size_t index) const {
  const std::optional<double> value = try_number(index);
  if (value && std::isfinite(*value)) return *value;
  refuse(index, in_quotes(cell(index)) + " is not a finite number",
         "give a plain number, or leave the cell missing");
}

void FrameReader::refuse(std::size_t index, std::string_view cause, std::string_view remedy) const {
  throw InputError(fmt::format("row {}", row_),
                   fmt::format("column {}: {}", in_quotes(frame_.columns[index].name), cause),
                   remedy);
}

}  // namespace dist::formats
