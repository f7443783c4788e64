#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.hpp"
#include "formats/text/cells.hpp"
#include "formats/text/lines.hpp"
#include "formats/text/unicode.hpp"
#include "formats/text/word_scan.hpp"
#include "learn/data/rows.hpp"

namespace dist::formats {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t'; }
bool ends_word(char c) { return is_blank(c) || c == '\n' || c == '#'; }

const char* skip_blanks(const char* at) {
  while (is_blank(*at)) ++at;
  return at;
}

std::string_view word_at(const char* start) {
  const char* end = start;
  while (!ends_word(*end)) ++end;
  return {start, end};
}

// Appends digits to `number`, which may wrap; the caller checks how many there were.
const char* take_digits(const char* at, std::uint64_t& number) {
  for (unsigned digit = 0; (digit = static_cast<unsigned char>(*at) - '0') < 10; ++at) {
    number = number * 10 + digit;
  }
  return at;
}

struct Pair {
  learn::Feature index;
  double value;
};

// These are exact, so dividing up to 2^53 by one gives the double nearest to the decimal.
constexpr std::array powers_of_ten{1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                   1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};

// The commonest entry: up to 8 digits, a colon, and one digit with up to 8 decimals, from `start`
// to just before `end`. It reads up to short_entry_bytes. False for any other.
constexpr std::ptrdiff_t short_entry_bytes = 21;
constexpr std::int32_t short_unit = 100'000'000;
struct ShortEntry {
  learn::Key index;
  std::int32_t value;  // times short_unit
};
[[gnu::always_inline]] inline bool take_short_entry(const char* start, const char* end,
                                                    ShortEntry& entry) {
  const std::uint64_t index = digits_at(start);
  const int count = leading_digits(index);
  const char* at = start + count;
  if (*at != ':' || count == 0) return false;
  unsigned units = static_cast<unsigned char>(at[1]) - '0';
  at += 2;
  int sign = 1;
  if (units >= 10) {
    if (at[-1] != '-') return false;
    units = static_cast<unsigned char>(*at++) - '0';
    if (units >= 10) return false;
    sign = -1;
  }
  if (at == end) {
    entry = {number_of_digits(index << (64 - 8 * count)),
             sign * static_cast<std::int32_t>(units) * short_unit};
    return true;
  }
  const auto places = static_cast<std::size_t>(end - at - 1);
  if (*at != '.' || places - 1 >= 8) return false;
  // With zeros after them, the decimals count in units of 1e-8 however many they are.
  const std::uint64_t decimals = digits_at(at + 1) & ~std::uint64_t{0} >> (64 - 8 * places);
  if (non_digits(decimals) != 0) return false;
  const auto [whole, fraction] = numbers_of_digits(index << (64 - 8 * count), decimals);
  entry = {whole, sign * static_cast<std::int32_t>(units * short_unit + fraction)};
  return true;
}

// Takes short entries for as long as their indices ascend. Returns where it
// stopped. With nothing else in the loop, all of its state stays in registers. Each entry's start
// comes from `breaks`, so the processor need not wait for the digits of one to begin on the next.
[[gnu::noinline]] const char* take_short_entries(const char* at, const char* chunk_end,
                                                 WordBreaks& breaks, learn::Feature& end_of_indices,
                                                 learn::Examples& examples) {
  const char* const* next_break = breaks.from(at);
  static_assert(short_unit <= learn::direct_keys);
  constexpr std::size_t most = 128;
  std::array<ShortEntry, most> read;
  std::size_t count = 0;
  learn::Feature least = end_of_indices;
  for (ShortEntry entry; count < most && chunk_end - at >= short_entry_bytes; ++at) {
    const char* const end = *next_break;
    if (!take_short_entry(at, end, entry) || entry.index < least) break;
    read[count++] = entry;
    least = entry.index + 1;
    at = end;
    if (*at == '\n') break;
    ++next_break;
  }
  breaks.skip_to(next_break);
  if (count == 0) return at;
  end_of_indices = least;

  // In a loop of their own, the divisions go several at a time and hold nothing up.
  std::array<learn::Entry, most> taken;
  std::array<learn::Residue, most> residues;
  for (std::size_t k = 0; k < count; ++k) {
    const double value = read[k].value / double{short_unit};
    taken[k].key = read[k].index;
    taken[k].value = static_cast<float>(value);
    residues[k] = learn::residue_of(value, taken[k].value);
  }
  examples.append({taken.data(), count}, {residues.data(), count});
  return at;
}

// The usual entry, digits:[-]digits[.digits], in one pass. Returns its end, or null for any other.
const char* take_plain_entry(const char* start, Pair& entry) {
  std::uint64_t index = 0;
  const char* colon = take_digits(start, index);
  if (*colon != ':' || colon == start || colon - start > 18) {
    return nullptr;
  }
  const bool negative = colon[1] == '-';
  const char* first = colon + 1 + negative;
  std::uint64_t digits = 0;
  const char* point = take_digits(first, digits);
  const char* end = *point == '.' ? take_digits(point + 1, digits) : point;
  if (point == first || end - first > 18 || !ends_word(*end)) return nullptr;

  const auto decimals = end == point ? 0 : end - point - 1;
  double size = static_cast<double>(static_cast<std::int64_t>(digits)) / powers_of_ten[decimals];
  if (digits > std::uint64_t{1} << 53) std::from_chars(first, end, size);
  entry = {index, negative ? -size : size};
  return end;
}

class Parser {
 public:
  Parser(const LineReader& reader, RowSink& sink) : reader_(reader), sink_(sink) {}

  void parse(std::string_view lines) {
    chunk_end_ = lines.data() + lines.size();
    breaks_.find_in(lines);
    for (line_ = lines.data(); line_ != chunk_end_;) {
      const char* at = skip_blanks(line_);
      if (*at != '\n' && *at != '#') at = parse_row(at);
      if (at == line_ && *at == '#') check_comment();
      while (*at != '\n') ++at;
      if (at != line_) previous_end_ = reader_.offset_of(at);
      line_ = at + 1;
    }
  }

 private:
  void check_comment() const {
    const std::string_view word = word_at(line_ + 1);
    Pair entry;
    if (word.empty() || parse_number(word) ||
        take_plain_entry(skip_blanks(word.data() + word.size()), entry) == nullptr) {
      return;
    }
    refuse({line_, 1}, "the '#' may start a label or a comment",
           "rename the label, or put a space after a comment's '#'");
  }

  // A '#' inside a word, as in C#, is part of the label. So is a separator, unless the entries
  // follow it, as they do in a table of two columns.
  static std::string_view label_at(const char* start) {
    std::string_view label = word_at(start);
    while (start[label.size()] == '#' && !parse_number(label) && label.find(':') == label.npos) {
      label = {start, label.size() + 1 + word_at(start + label.size() + 1).size()};
    }
    const std::size_t mark = label.find_first_of(",;|");
    const std::size_t colon = label.find(':');
    const bool entries_follow = colon == label.npos ? mark + 1 == label.size() : mark < colon;
    return mark > 0 && entries_follow ? label.substr(0, mark) : label;
  }

  const char* parse_row(const char* at) {
    const std::string_view label = label_at(at);
    double target = no_target;
    if (label.find(':') == std::string_view::npos) {
      target = target_of(label);
      at = skip_blanks(at + label.size());
      at += *at == '|' || *at == ',' || *at == ';';
    } else if (sink_.labels_are_optional && previous_end_ >= 0 && had_no_label_ &&
               reader_.has_blank_line(previous_end_, offset_of(line_))) {
      refuse(label, "the blank line above may be a row with no label and no features",
             "remove it, or write such a row as 0:0");
    } else if (!sink_.labels_are_optional) {
      refuse(label, fmt::format("the row starts with {}, and not with a label", in_quotes(label)),
             "write each row as LABEL INDEX:VALUE INDEX:VALUE ...");
    }

    had_no_label_ = std::isnan(target);
    learn::Examples& examples = sink_.examples;
    const std::size_t first = examples.entries.size();
    learn::Feature end_of_indices = 0;  // 1 more than the largest so far
    bool ascending = true;
    for (at = skip_blanks(at); *at != '\n' && *at != '#'; at = skip_blanks(at)) {
      if (const char* end = take_short_entries(at, chunk_end_, breaks_, end_of_indices, examples);
          end != at) {
        at = end;
        continue;
      }
      Pair entry;
      if (const char* end = take_plain_entry(at, entry)) {
        at = end;
      } else {
        const std::string_view word = word_at(at);
        at += word.size();
        if (word.starts_with("qid:")) continue;
        entry = entry_of(word);
      }
      ascending &= entry.index >= end_of_indices;
      end_of_indices = std::max(end_of_indices, entry.index + 1);
      examples.add(sink_.keys.key_of(entry.index, examples), entry.value);
    }
    if (!ascending) sort_row(first);
    if (end_of_indices > 0) note_largest(end_of_indices - 1);
    examples.end_row(target);
    return at;
  }

  void note_largest(learn::Feature index) {
    sink_.end_of_indices = std::max(sink_.end_of_indices, index + 1);
    if (index <= sink_.largest_index) return;
    throw InputError(reader_.where(line_),
                     fmt::format("the index {} does not fit into {} columns, which count from 0",
                                 index, sink_.largest_index + 1),
                     "raise data.features (--features), or leave it out");
  }

  double target_of(std::string_view label) {
    if (label.find_first_of(",;") != std::string_view::npos) {
      refuse(label, fmt::format("{} is not one label", in_quotes(label)),
             "give each row one label, with a decimal point if any; name a table NAME.csv");
    }
    if (sink_.labels_are_optional && is_missing(label)) return no_target;
    const auto refuse_label = [&](const auto& cause, const auto& remedy) {
      refuse(label, cause, remedy);
    };
    if (!sink_.labels_are_classes) return sink_.number_target(number_of(label), refuse_label);
    if (is_ascii(label)) return sink_.class_target(label, label, offset_of(line_), refuse_label);
    const std::optional<std::string> name = normalized(label);
    if (!name) refuse_label(not_utf8, not_utf8_remedy);
    return sink_.class_target(*name, label, offset_of(line_), refuse_label);
  }

  Pair entry_of(std::string_view word) const {
    const std::size_t colon = word.find(':');
    if (colon == std::string_view::npos) {
      refuse(word, fmt::format("{} is not of the form INDEX:VALUE", in_quotes(word)),
             "start a comment or a title with #; for a table, set separator (--separator)");
    }
    const std::string_view spelling = word.substr(0, colon);
    const std::optional<std::int64_t> index = parse_integer(spelling);
    if (!index || *index < 0) {
      refuse(word,
             fmt::format("the index {} is not a whole number from 0 to {}", in_quotes(spelling),
                         "2^63 - 1"),
             "number the features from 0 or 1, or hash them into that range");
    }
    return {static_cast<learn::Feature>(*index), number_of(word.substr(colon + 1))};
  }

  double number_of(std::string_view text) const {
    const std::optional<double> value = parse_number(text);
    if (!value || !std::isfinite(*value)) {
      refuse(text,
             text.empty()
                 ? "the value is missing"
                 : fmt::format("{} is not a {}number", in_quotes(text), value ? "finite " : ""),
             "write a plain number, with a decimal point if any");
    }
    if (std::abs(*value) > largest_value) {
      refuse(text, fmt::format("{} is too large", in_quotes(text)), too_large_remedy);
    }
    return *value;
  }

  void sort_row(std::size_t first) {
    const auto row = std::span(sink_.examples.entries).subspan(first);
    if (sink_.examples.residues.empty()) {
      std::ranges::sort(row, {}, &learn::Entry::key);
    } else {
      const auto residues = std::span(sink_.examples.residues).subspan(first);
      unsorted_.clear();
      for (std::size_t k = 0; k < row.size(); ++k) unsorted_.emplace_back(row[k], residues[k]);
      std::ranges::sort(unsorted_, {}, [](const auto& both) { return both.first.key; });
      for (std::size_t k = 0; k < row.size(); ++k) std::tie(row[k], residues[k]) = unsorted_[k];
    }
    const auto twice = std::ranges::adjacent_find(row, {}, &learn::Entry::key);
    if (twice != row.end()) {
      throw InputError(
          reader_.where(line_),
          fmt::format("the index {} is in the row twice", sink_.examples.feature_of(twice->key)),
          "keep one of the two values, or their sum");
    }
  }

  std::int64_t offset_of(const char* at) const { return reader_.offset_of(at); }

  [[noreturn]] void refuse(std::string_view word, std::string_view cause,
                           std::string_view remedy) const {
    throw InputError(reader_.where(line_),
                     fmt::format("column {}: {}", word.data() - line_ + 1, cause), remedy);
  }

  const LineReader& reader_;
  RowSink& sink_;
  WordBreaks breaks_;
  const char* line_ = nullptr;
  const char* chunk_end_ = nullptr;
  std::int64_t previous_end_ = -1;  // of the last line that was not empty
  bool had_no_label_ = false;
  std::vector<std::pair<learn::Entry, learn::Residue>> unsorted_;
};

}  // namespace

void read_libsvm(const std::string& path, RowSink& sink) {
  LineReader reader(path, sink.piece.part, sink.piece.parts);
  Parser parser(reader, sink);
  for (std::string_view lines; !(lines = reader.next_chunk()).empty();) {
    parser.parse(lines);
    sink.after_chunk(std::ssize(lines));
  }
}

}  // namespace dist::formats
