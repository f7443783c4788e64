#include "learn/data/encoder.hpp"

#include <tsl/robin_map.h>

#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "learn/data/frame_reader.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::formats {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr learn::Key unknown_level = std::numeric_limits<learn::Key>::max();

// pandas writes a column of whole numbers as 1.0, 2.0, ... once it has a gap. So that such a table
// matches one without gaps, these are the levels 1, 2, ...
std::string_view level_of(std::string_view cell) {
  if (is_missing(cell)) return missing_level;
  if (!(cell.ends_with(".0") || cell.ends_with(",0")) || cell.size() == 2) return cell;
  const std::string_view whole = cell.substr(0, cell.size() - 2);
  return whole.find_first_not_of("0123456789", whole[0] == '-') == whole.npos ? whole : cell;
}

// Digits alone, which need none of the care for decimal marks.
std::optional<double> small_count(std::string_view cell) {
  if (cell.empty() || cell.size() > 9) return std::nullopt;
  unsigned count = 0;
  for (const char c : cell) {
    if (c < '0' || c > '9') return std::nullopt;
    count = count * 10 + (c - '0');
  }
  return count;
}

// A list of levels travels as lines, and ends with an empty one. No level is empty or has a
// newline.
void append_list(std::string& text, std::span<const std::string_view> levels) {
  for (const std::string_view level : levels) text.append(level) += '\n';
  text += '\n';
}

void take_list(std::string_view& text, auto& levels) {
  for (std::size_t end = 0; (end = text.find('\n')) > 0; text.remove_prefix(end + 1)) {
    levels.emplace_back(text.substr(0, end));
  }
  text.remove_prefix(1);
}

// Takes a sorted list from each text, and merges them in pairs.
std::vector<std::string_view> take_union(std::span<std::string_view> texts) {
  std::vector<std::string_view> levels;
  if (const std::size_t half = texts.size() / 2; half > 0) {
    std::ranges::set_union(take_union(texts.first(half)), take_union(texts.subspan(half)),
                           std::back_inserter(levels));
  } else {
    take_list(texts[0], levels);
  }
  return levels;
}

// Collective. Every rank sorts its own levels, and rank j mod size merges those of column j.
void unite_levels(Comm& comm, const std::vector<std::vector<std::string_view>>& mine,
                  Encoding& encoding) {
  const std::size_t ranks = comm.size();
  std::vector<std::string> outgoing(ranks);
  for (std::size_t j = 0; j < mine.size(); ++j) append_list(outgoing[j % ranks], mine[j]);
  const std::vector<std::string> incoming = all_to_all(comm, std::move(outgoing));

  std::vector<std::string_view> unread(incoming.begin(), incoming.end());
  std::string merged;
  for (std::size_t j = comm.rank(); j < mine.size(); j += ranks) {
    append_list(merged, take_union(unread));
  }

  merged = allgather_joined(comm, merged);
  std::string_view text = merged;
  for (std::size_t owner = 0; owner < ranks; ++owner) {
    for (std::size_t j = owner; j < mine.size(); j += ranks)
      take_list(text, encoding.columns[j].levels);
  }
}

template <class Reader>
double bounded_number_of(const Reader& reader, std::size_t cell) {
  if (const std::optional<bool> truth = truth_of(reader.cell(cell))) return *truth ? 1 : 0;
  const double value = reader.number(cell);
  if (std::abs(value) > largest_value) {
    reader.refuse(cell, in_quotes(reader.cell(cell)) + " is too large", too_large_remedy);
  }
  return value;
}

}  // namespace

struct Encoder::Levels {
  struct Hash {
    std::size_t operator()(std::string_view level) const { return checksum(bytes_of(level)); }
  };
  tsl::robin_map<std::string, learn::Key, Hash, std::equal_to<>,
                 Scratch<std::pair<std::string, learn::Key>>::allocator_type, true>
      keys;
  std::map<std::string, std::string> by_outline;  // of a complete encoding
};

double bounded_number(const CsvReader& reader, std::size_t cell) {
  return bounded_number_of(reader, cell);
}

Encoder::Encoder(Encoding encoding, Mode mode)
    : encoding_(std::move(encoding)),
      mode_(mode),
      levels_(encoding_.columns.size()),
      census_(levels_.size()),
      previous_(levels_.size(), not_a_number) {
  for (std::size_t j = 0; j < levels_.size(); ++j) {
    Encoding::Column& column = encoding_.columns[j];
    (column.is_category ? categories_ : numeric_).push_back(j);
    if (mode != Mode::apply) column.has_indicator = !column.is_category;
  }
  firsts_ = encoding_.first_features();
  next_key_ = firsts_.back();
  for (const std::size_t j : categories_) {
    learn::Key key = firsts_[j];
    levels_[j].by_outline = outlines_of(encoding_.columns[j]);
    levels_[j].keys.reserve(encoding_.columns[j].levels.size());
    for (std::string& level : std::exchange(encoding_.columns[j].levels, {})) {
      levels_[j].keys.try_emplace(std::move(level), key++);
    }
  }
}

Encoder::~Encoder() = default;

template <class Reader>
void Encoder::add_row(const Reader& reader, std::span<const std::size_t> cells,
                      learn::Examples& examples, learn::KeyAllocator& keys) {
  names_.resize(categories_.size());
  for (std::size_t i = 0; i < categories_.size(); ++i) {
    cache_.prefetch(names_[i] = {reader.as_written(cells[categories_[i]]), categories_[i]});
  }
  examples.dense_columns = static_cast<int>(numeric_.size());
  for (learn::Key key = 0; key < numeric_.size(); ++key) {
    const std::size_t j = numeric_[key];
    const double value = number_in(reader, cells[j], j);
    if (value == std::exchange(previous_[j], value) + 1) census_[j].add_step(value);
    examples.add_dense_value(key, value);
  }
  for (const std::size_t j : numeric_) {
    if (!std::isnan(previous_[j]) || !encoding_.columns[j].has_indicator) continue;
    examples.entries.push_back({static_cast<learn::Key>(firsts_[j]), 1});
  }

  const std::size_t first = examples.entries.size();
  const CellCache::Name* name = names_.data();
  for (const std::size_t j : categories_) {
    const auto [number, kind] =
        cache_.meaning_of(*name++, [&] { return look_up(reader, cells[j], j); });
    census_[j].add(kind);
    if (encoding_.hash_bits == 0) {
      if (number != unknown_level) examples.entries.push_back({number, 1});
      census_[j].unseen += static_cast<int>(number == unknown_level);
      continue;
    }
    // Levels of one row that fall into one bucket add up.
    const learn::Key key = keys.key_of(firsts_.back() + number, examples);
    const auto row = std::span(examples.entries).subspan(first);
    if (const auto same = std::ranges::find(row, key, &learn::Entry::key); same != row.end()) {
      same->value += 1;
    } else {
      examples.entries.push_back({key, 1});
    }
  }
}

// NaN for a missing cell.
template <class Reader>
double Encoder::number_in(const Reader& reader, std::size_t cell, std::size_t column) {
  if constexpr (std::same_as<Reader, FrameReader>) {
    if (const double given = reader.given_number(cell); std::abs(given) <= largest_value) {
      census_[column].add(CellKind::number);
      return given;
    }
  }
  const std::string_view text = reader.cell(cell);
  if (const std::optional<double> count = small_count(text)) {
    census_[column].add(CellKind::number);
    return *count;
  }
  const std::optional<double> value = text.empty() ? std::nullopt : reader.try_number(cell);
  if (value && std::abs(*value) <= largest_value) {
    census_[column].add(CellKind::number);
    return *value;
  }
  // A number that is out of range may be a level such as 7e412, so that it too waits for the
  // census.
  const CellKind kind = value && !std::isnan(*value) ? CellKind::formatted : kind_of_cell(text);
  census_[column].add(kind);
  const bool is_put_off = mode_ == Mode::probe && kind != CellKind::number;
  if (kind == CellKind::missing ? encoding_.takes_missing : is_put_off) return not_a_number;
  // bounded_number() has the better message for inf, and for marks that group thousands.
  if (kind != CellKind::missing && kind != CellKind::number && !value && !is_grouped_number(text)) {
    reader.refuse(
        cell, in_quotes(text) + " is not a number, in a column that looks like numbers",
        std::string("write a plain number with no unit, or add a mark for no value to "
                    "data.missing (--missing)") +
            (mode_ == Mode::apply
                 ? ""
                 : "; for a category, add the column to data.categorical (--categorical)"));
  }
  return bounded_number_of(reader, cell);
}

template <class Reader>
CellCache::Meaning Encoder::look_up(const Reader& reader, std::size_t cell, std::size_t column) {
  std::string_view text = reader.cell(cell);
  if (!encoding_.is_normalized && !is_missing(text)) text = reader.as_written(cell);
  const std::string_view level = level_of(text);
  if (encoding_.hash_bits > 0) {
    const std::uint64_t hash = checksum(bytes_of(level), column);
    return {static_cast<std::uint32_t>(hash) & ((1U << encoding_.hash_bits) - 1),
            census_[column].add_level(text, hash)};
  }
  auto& [keys, by_outline] = levels_[column];
  if (const auto found = keys.find(level); found != keys.end()) {
    return {found->second, mode_ == Mode::apply ? CellKind::word : kind_of_cell(text)};
  }
  if (mode_ == Mode::apply) {
    const auto alike = by_outline.empty() ? by_outline.end() : by_outline.find(outline_of(text));
    if (alike == by_outline.end()) return {unknown_level, CellKind::word};
    reader.refuse(cell,
                  "training never saw " + in_quotes(text) + ", but saw " + in_quotes(alike->second),
                  "spell them alike; if they differ, train with the column in data.categorical");
  }
  if (next_key_ == std::numeric_limits<std::int32_t>::max()) {
    throw InputError("", "the categories have over 2 billion levels", "set data.hash_bits");
  }
  keys.emplace(level, next_key_);
  return {next_key_++, census_[column].add_level(text, checksum(bytes_of(level)))};
}

template void Encoder::add_row(const CsvReader&, std::span<const std::size_t>, learn::Examples&,
                               learn::KeyAllocator&);
template void Encoder::add_row(const FrameReader&, std::span<const std::size_t>, learn::Examples&,
                               learn::KeyAllocator&);

std::vector<Census> Encoder::census(Comm& comm) const {
  std::vector<Census> all = census_;
  allreduce(comm, std::span(all), Sum{});
  return all;
}

Encoding Encoder::finish(Comm& comm, std::span<const Census> census, learn::Examples& examples) && {
  // Buckets have their final keys at once, because every numeric column keeps its indicator.
  if (encoding_.hash_bits > 0) return std::move(encoding_);

  std::vector<std::vector<std::string_view>> names(levels_.size());
  for (const std::size_t j : categories_) {
    for (const auto& [name, key] : levels_[j].keys) names[j].push_back(name);
    std::ranges::sort(names[j]);
  }
  if (!categories_.empty()) unite_levels(comm, names, encoding_);
  for (const std::size_t j : numeric_) {
    encoding_.columns[j].has_indicator = census[j].count(CellKind::missing) > 0;
  }

  const std::vector<learn::Feature> firsts = encoding_.first_features();
  Buffer<learn::Key> final_keys(next_key_);
  for (learn::Key key = 0; key < numeric_.size(); ++key) {
    final_keys[key] = key;
    final_keys[firsts_[numeric_[key]]] = firsts[numeric_[key]];
  }
  for (const std::size_t j : categories_) {
    const std::vector<std::string>& all = encoding_.columns[j].levels;
    auto level = all.begin();
    for (const std::string_view name : names[j]) {
      level = std::find(level, all.end(), name);
      final_keys[levels_[j].keys.at(name)] = firsts[j] + (level - all.begin());
    }
  }
  for (learn::Entry& entry : examples.entries) entry.key = final_keys[entry.key];
  return std::move(encoding_);
}

}  // namespace dist::formats
