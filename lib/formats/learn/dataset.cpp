#include "formats/learn/dataset.hpp"

#include <fmt/core.h>

#include "collective/collective.hpp"
#include "comm/threads.hpp"
#include "core/files.hpp"
#include "core/machine.hpp"
#include "core/strings.hpp"
#include "core/units.hpp"
#include "formats/learn/libsvm.hpp"
#include "formats/learn/table.hpp"
#include "formats/text/lines.hpp"

namespace dist::formats {
namespace {

// The kinds of a table's columns are guessed from so many rows, and then checked against all.
constexpr std::int64_t rows_for_guess = 1000;

// Whether at least half of a line's words are INDEX:VALUE. Times of day look the same, and count
// only where nothing else suggests a table.
bool is_sparse_row(std::string_view line, bool suggests_table) {
  int words = 0;
  int entries = 0;
  for (std::size_t start = 0; start < line.size();) {
    const std::size_t end = std::min(line.find_first_of(" \t,;|\"", start), line.size());
    const std::string_view word = line.substr(start, end - start);
    start = end + 1;
    words += !word.empty();
    const std::size_t colon = word.find(':');
    if (colon == word.npos) continue;
    const std::string_view index = word.substr(0, colon);
    const std::string_view value = word.substr(colon + 1);
    const bool is_time = colon <= 2 && value.size() >= 2 && '0' <= value[0] && value[0] <= '5' &&
                         parse_integer(value.substr(1, 1)) &&
                         (value.size() == 2 || value[2] == ':');
    entries += index == "qid" || (parse_integer(index) && !(is_time && suggests_table));
  }
  return entries > 0 && 2 * entries >= words;
}

// By its first lines, and else by its name. Nothing if each line is a single word.
std::optional<bool> is_table(const std::string& path, const TableOptions& options) {
  std::string name = lowercase(path);
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  const bool is_named_so = name.ends_with(".csv") || name.ends_with(".tsv") ||
                           options.separator != TableOptions::automatic;
  constexpr int lines_to_judge = 20;
  LineReader reader(path);
  int sparse = 0;
  int dense = 0;
  std::string_view line;
  for (int seen = 0; seen < lines_to_judge && reader.next_line(line);) {
    line = trimmed(line.substr(0, line.find(" #")));
    if (line.empty() || line.starts_with('#')) continue;
    ++seen;
    if (is_sparse_row(line, is_named_so || line.find_first_of(",;") != line.npos)) {
      ++sparse;
    } else if (is_named_so || line.find_first_of(",;|\t ") != line.npos) {
      ++dense;
    }
  }
  if (sparse + dense == 0 && !is_named_so) return std::nullopt;
  return dense > sparse || (dense == sparse && is_named_so);
}

// Makes room for the whole share from what its first chunks held, since growing would copy it all.
void make_room(learn::Examples& examples, double growth, int sharers) {
  const auto scaled = [&](std::size_t size) {
    return static_cast<std::size_t>(static_cast<double>(size) * growth);
  };
  const std::size_t entries = scaled(examples.entries.size());
  const std::size_t dense_values = scaled(examples.dense_values.size());
  const std::size_t rows = scaled(examples.targets.size());
  require_memory(static_cast<double>(8 * entries + 8 * dense_values + 16 * rows),
                 "a rank's share of the rows", sharers);
  examples.entries.reserve(entries);
  examples.dense_values.reserve(dense_values);
  examples.starts.reserve(rows);
  examples.targets.reserve(rows);
}

// Collective. Gives every rank the reading of each table, with the rows of all ranks.
void share_readings(Comm& comm, const DataFiles& files, const InputForm& form, RowSink& sink) {
  if (!form) return;
  std::vector<std::int64_t> rows(files.paths.size());
  agree(comm, [&] {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      // A rank that has no rows still learns the layout.
      if (comm.rank() < files.first_reader) {
        read_table(files.paths[i], *form, files.options, 0, 0, sink);
      }
      rows[i] = sink.readings[i].rows;
    }
  });
  allreduce(comm, std::span(rows), Sum{});
  for (std::size_t i = 0; i < rows.size(); ++i) sink.readings[i].rows = rows[i];
}

// What a rank has read. A dry run counts rows, and keeps none.
struct Share {
  RowSink sink;
  std::vector<std::int64_t> rows_by_file;
  std::int64_t entries = 0;
};

void read_files(const DataFiles& files, const InputForm& form, int part, int parts, int sharers,
                Share& share) {
  RowSink& sink = share.sink;
  double bytes_of_share = 0;
  for (const std::string& path : files.paths) {
    bytes_of_share += static_cast<double>(InputFile(path).size()) / parts;
  }
  double done = 0;
  double next_estimate = 1;
  std::int64_t counted_rows = 0;
  std::int64_t counted_entries = 0;
  sink.after_chunk = [&](std::int64_t bytes) {
    files.check_for_stop();
    share.rows_by_file[sink.file] += sink.examples.size() - counted_rows;
    share.entries += std::ssize(sink.examples.entries) - counted_entries;
    if (files.count_only) sink.take_examples();
    counted_rows = sink.examples.size();
    counted_entries = std::ssize(sink.examples.entries);
    if (counted_rows > std::numeric_limits<std::int32_t>::max()) {
      throw InputError(files.paths[sink.file], "a rank has over 2 billion rows", "use more ranks");
    }
    done += static_cast<double>(bytes);
    if (done < next_estimate) return;
    // A gzipped file outlasts its size; its room then doubles.
    next_estimate = done < bytes_of_share ? 1.05 * bytes_of_share : 2 * done;
    make_room(sink.examples, 1.1 * next_estimate / done, sharers);
  };
  for (const std::string& path : files.paths) {
    read_rows(path, form, files.options, part, parts, sink);
    ++sink.file;
  }
}

Share read_share(Comm& comm, const DataFiles& files, const InputForm& form, RowSink sink) {
  Share share{std::move(sink), std::vector<std::int64_t>(files.paths.size())};
  agree(comm, [&] {
    if (comm.rank() < files.first_reader) return;
    read_files(files, form, comm.rank() - files.first_reader, comm.size() - files.first_reader,
               comm.ranks_on_my_node(), share);
  });
  share.sink.after_chunk = [](std::int64_t) {};
  share.sink.keys = {};
  const std::int64_t most_rows = allreduce(comm, std::ranges::max(share.rows_by_file), Max{});
  agree(comm, [&] {
    if (most_rows > 0) return;
    throw InputError(files.paths.front(), "there are no rows", "check the path");
  });
  share_readings(comm, files, form, share.sink);
  return share;
}

// Collective. Which rows of the input this rank has, a run for each file.
std::vector<Range> number_rows(Comm& comm, const std::vector<std::int64_t>& rows_by_file,
                               std::int64_t& all_rows) {
  std::vector<std::int64_t> before = rows_by_file;
  std::vector<std::int64_t> totals = rows_by_file;
  exscan(comm, std::span(before), Sum{}, 0);
  allreduce(comm, std::span(totals), Sum{});
  std::vector<Range> runs;
  for (std::size_t file = 0; file < totals.size(); ++file) {
    const std::int64_t first = std::exchange(all_rows, all_rows + totals[file]) + before[file];
    runs.push_back({first, first + rows_by_file[file]});
  }
  return runs;
}

// The listed columns are categories, and so are those that the census shows to be.
Encoding kinds_by_census(Encoding listed, const std::vector<Census>& census) {
  for (std::size_t j = 0; j < census.size(); ++j) {
    listed.columns[j].is_category |= census[j].is_category();
  }
  return listed;
}

// Reads the tables and completes the form's encoding. All rows decide what kind a column is, so
// the rank count cannot matter. They are read again if the guess was wrong, or to point at a word
// among numbers.
Share read_tables(Comm& comm, const DataFiles& files, bool labels_are_classes, TrainingData& data) {
  TableColumns& form = *data.form;
  const Encoding listed = form.encoding;
  const auto sink_for = [&](const Encoding& kinds, Encoder::Mode mode) {
    return RowSink{.labels_are_classes = labels_are_classes,
                   .reads_row_weights = !files.options.weight.empty(),
                   .encoder = std::make_unique<Encoder>(kinds, mode)};
  };
  const Encoding guess = agree(comm, [&] {
    RowSink sample = sink_for(listed, Encoder::Mode::probe);
    sample.most_rows = rows_for_guess;
    read_table(files.paths.front(), form, files.options, 0, 1, sample);
    Comm alone = solo_comm();
    return kinds_by_census(listed, sample.encoder->census(alone));
  });
  Share share = read_share(comm, files, data.form, sink_for(guess, Encoder::Mode::probe));
  std::vector<Census> census = share.sink.encoder->census(comm);
  const Encoding kinds = kinds_by_census(listed, census);
  bool is_clean = kinds == guess;
  for (std::size_t j = 0; j < census.size(); ++j) {
    is_clean = is_clean && (kinds.columns[j].is_category || census[j].has_only_numbers());
  }
  if (!is_clean) {
    share = {};
    share = read_share(comm, files, data.form, sink_for(kinds, Encoder::Mode::learn));
    census = share.sink.encoder->census(comm);
  }

  form.encoding = std::move(*share.sink.encoder).finish(comm, census, share.sink.examples);
  share.sink.encoder.reset();
  const std::vector<std::string> names = form.shown_names();
  for (std::size_t j = 0; j < census.size(); ++j) {
    const Encoding::Column& column = form.encoding.columns[j];
    const bool is_hashed = column.is_category && listed.hash_bits > 0;
    const double levels = is_hashed ? census[j].estimated_levels() : 1.0 * column.levels.size();
    std::string doubt =
        doubt_about_column(census[j], names[j], levels, listed.columns[j].is_category);
    if (doubt.empty()) doubt = doubt_about_levels(names[j], column.levels);
    if (!doubt.empty()) data.warnings.push_back(files.paths.front() + ": " + doubt);
  }
  data.width = form.encoding.width();
  return share;
}

Share read_sparse_files(Comm& comm, const DataFiles& files, bool labels_are_classes,
                        TrainingData& data) {
  const std::optional<std::int64_t> width = files.options.width;
  Share share = read_share(comm, files, std::nullopt,
                           {.labels_are_classes = labels_are_classes,
                            .largest_index = width ? *width - 1 : learn::max_feature});
  const auto largest = share.sink.largest_feature;
  // The largest index of all has no column in a width that 63 bits can hold.
  const std::int64_t needed = largest ? std::min(*largest + 1, learn::max_feature) : 0;
  data.width = allreduce(comm, needed, Max{});
  agree(comm, [&] {
    if (data.width > 0) return;
    throw InputError(files.paths.front(), "no row has a feature",
                     "write each row as LABEL INDEX:VALUE INDEX:VALUE ...");
  });
  if (allreduce(comm, share.sink.has_tiny_values ? 1 : 0, Max{}) == 1) {
    data.warnings.push_back(files.paths.front() +
                            ": values below 1e-38 lose their digits or become 0; rescale any "
                            "column in which they matter");
  }
  const char* remedy =
      "subtract an offset from it, or save the data as a table, which keeps all digits";
  share.sink.narrow_columns.refuse_any(comm, files.is_standardized, files.paths.front(), remedy);
  if (allreduce(comm, share.sink.has_long_values ? 1 : 0, Max{}) == 1) {
    data.warnings.push_back(files.paths.front() +
                            ": values keep only about 7 digits; if the last digits of a column "
                            "matter, as those of a time may, " +
                            remedy);
  }
  if (allreduce(comm, largest == learn::max_feature ? 1 : 0, Max{}) == 1) {
    data.warnings.push_back(files.paths.front() +
                            ": no SciPy matrix is wide enough for the index 2^63 - 1, so read the "
                            "arrays `indices` and `data` of weights.npz with numpy.load");
  }
  data.width = width.value_or(data.width);
  return share;
}

void agree_on_classes(Comm& comm, const LabelBook& mine, const std::vector<std::string>& paths,
                      TrainingData& data) {
  std::string lines;
  for (const std::string& spelling : mine.spellings()) lines += spelling + '\n';
  const auto all_lines = allgather_joined(comm, lines);
  const std::vector<std::string> spellings = split({all_lines.data(), all_lines.size()}, '\n');
  const std::vector<LabelUse> uses = allgather_joined(comm, mine.uses());
  agree(comm, [&] {
    LabelBook all;
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (all.add(spellings[i], uses[i])) continue;
      throw InputError(locate(paths[uses[i].file], uses[i].offset), RowSink::too_many_classes,
                       RowSink::too_many_classes_remedy);
    }
    data.classes = classes_of(all, paths);
    if (!data.form) refuse_title(all, paths);
    if (comm.rank() == 0) data.warnings.push_back(likely_slip(all, paths));
  });
}

}  // namespace

void read_rows(const std::string& path, const InputForm& form, const DataOptions& options, int part,
               int parts, RowSink& sink) {
  if (is_table(path, options.layout) == !form) {
    throw InputError(path,
                     form ? "this is a LIBSVM file, and the training data is a table"
                          : "this is a table, and the training data is in LIBSVM form",
                     "save both in one form");
  }
  if (form) {
    read_table(path, *form, options, part, parts, sink);
  } else {
    read_libsvm(path, part, parts, sink);
  }
}

void assign_classes(RowSink& sink, const std::vector<std::string>& classes) {
  if (!sink.labels_are_classes) return;
  const std::vector<int> positions = class_positions(sink.labels, classes);
  for (double& target : sink.examples.targets) {
    if (!std::isnan(target)) target = positions[static_cast<int>(target)];
  }
}

void note_unseen_levels(Comm& comm, const std::string& path, const InputForm& form, RowSink& sink) {
  if (!form) return;
  const std::string doubt = doubt_about_unseen(sink.encoder->census(comm), form->shown_names());
  if (!doubt.empty()) sink.warnings.push_back(path + ": " + doubt);
}

TrainingData read_training_data(Comm& comm, const DataFiles& files, bool labels_are_classes) {
  const std::string& first = files.paths.front();
  TrainingData data;
  agree(comm, [&] {
    const DataOptions& options = files.options;
    if (is_table(first, options.layout).value_or(false)) {
      data.form = find_columns(first, options);
      if (!options.width) return;
      throw InputError(first, "a table's width follows from its columns",
                       "leave out data.features; data.hash_bits limits the width");
    }
    if (const std::string key = options.key_for_tables(); !key.empty()) {
      throw InputError(first, "a LIBSVM file has no columns to choose from", "leave out " + key);
    }
  });
  Share share =
      (data.form ? read_tables : read_sparse_files)(comm, files, labels_are_classes, data);
  RowSink& sink = share.sink;
  data.readings = std::move(sink.readings);
  if (data.form && std::ranges::count(sink.warnings, data.form->doubt) == 0) {
    sink.warnings.push_back(data.form->doubt);
  }
  data.warnings.insert(data.warnings.begin(), sink.warnings.begin(), sink.warnings.end());
  if (labels_are_classes) agree_on_classes(comm, sink.labels, files.paths, data);
  assign_classes(sink, data.classes);
  std::erase(data.warnings, "");
  data.examples = std::move(sink.examples);
  data.row_numbers = number_rows(comm, share.rows_by_file, data.rows);
  data.entries = allreduce(comm, share.entries, Sum{});
  return data;
}

learn::Examples read_test_data(Comm& comm, const DataFiles& files, TrainingData& training) {
  RowSink sink = read_share(comm, files, training.form,
                            {.labels_are_classes = !training.classes.empty(),
                             .known_classes = training.classes})
                     .sink;
  assign_classes(sink, training.classes);
  note_unseen_levels(comm, files.paths.front(), training.form, sink);
  std::ranges::move(sink.readings, std::back_inserter(training.readings));
  std::ranges::move(sink.warnings, std::back_inserter(training.warnings));
  return std::move(sink.examples);
}

}  // namespace dist::formats
