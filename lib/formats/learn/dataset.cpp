#include "formats/learn/dataset.hpp"

#include "collective/collective.hpp"
#include "comm/threads.hpp"
#include "core/strings.hpp"
#include "formats/learn/table.hpp"

namespace dist::formats {
namespace {

// The kinds of a table's columns are guessed from so many rows, and then checked against all.
constexpr std::int64_t rows_for_guess = 1000;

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
  Encoding kinds = agree(comm, [&] {
    RowSink sample = sink_for(listed, Encoder::Mode::probe);
    sample.most_rows = rows_for_guess;
    read_table(files.paths.front(), form, files.options, 0, 1, sample);
    Comm alone = solo_comm();
    return kinds_by_census(listed, sample.encoder->census(alone));
  });
  Share share;
  std::vector<Census> census;
  // Learning refuses a word among numbers, so a column changes its kind at most twice.
  for (auto mode = Encoder::Mode::probe;; mode = Encoder::Mode::learn) {
    share = {};
    share = read_share(comm, files, data.form, [&] { return sink_for(kinds, mode); });
    census = share.sink.encoder->census(comm);
    const Encoding tried = std::exchange(kinds, kinds_by_census(listed, census));
    bool is_clean = kinds == tried;
    for (std::size_t j = 0; j < census.size(); ++j) {
      is_clean = is_clean && (kinds.columns[j].is_category || census[j].has_only_numbers());
    }
    if (is_clean) break;
  }

  form.encoding = std::move(*share.sink.encoder).finish(comm, census, share.sink.examples);
  share.sink.encoder.reset();
  const std::vector<std::string> names = form.shown_names();
  for (std::size_t j = 0; j < census.size(); ++j) {
    const Encoding::Column& column = form.encoding.columns[j];
    const bool is_hashed = column.is_category && listed.hash_bits > 0;
    const double levels = is_hashed ? census[j].levels.estimate() : 1.0 * column.levels.size();
    data.warnings.push_back(doubt_about_column(files.paths.front(), census[j], names[j], levels));
  }
  on_first_rank(comm, [&] { refuse_alike_levels(files.paths.front(), form.encoding, names); });
  data.width = form.encoding.width();
  return share;
}

Share read_sparse_files(Comm& comm, const DataFiles& files, bool labels_are_classes,
                        TrainingData& data) {
  const std::optional<std::int64_t> width = files.options.width;
  Share share = read_share(comm, files, std::nullopt, [&] {
    return RowSink{.labels_are_classes = labels_are_classes,
                   .largest_index = width ? *width - 1 : learn::max_feature};
  });
  const auto largest = share.sink.largest_feature;
  // The largest index of all has no column in a width that 63 bits can hold.
  const std::int64_t needed = largest ? std::min(*largest + 1, learn::max_feature) : 0;
  data.width = allreduce(comm, needed, Max{});
  agree(comm, [&] {
    if (data.width > 0) return;
    throw InputError(files.paths.front(), "no row has a feature",
                     "write each row as LABEL INDEX:VALUE INDEX:VALUE ...");
  });
  if (allreduce(comm, largest == learn::max_feature ? 1 : 0, Max{}) == 1) {
    data.warnings.push_back(files.paths.front() +
                            ": no SciPy matrix is wide enough for the index 2^63 - 1, so read the "
                            "arrays `indices` and `data` of weights.npz with numpy.load");
  }
  data.width = width.value_or(data.width);
  return share;
}

void agree_on_classes(Comm& comm, const LabelBook& mine, const DataFiles& files,
                      TrainingData& data) {
  const std::vector<std::string>& paths = files.paths;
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
    if (data.form ? data.form->label_is_listed : files.options.lists_sparse_label()) return;
    refuse_doubtful(all, paths, data.form ? data.form->label_name : "label");
    if (comm.rank() == 0) data.warnings.push_back(doubt_about_labels(all, paths));
  });
}

}  // namespace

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
  data.warnings.insert(data.warnings.begin(), sink.warnings.begin(), sink.warnings.end());
  if (labels_are_classes) agree_on_classes(comm, sink.labels, files, data);
  assign_classes(sink, data.classes);
  std::erase(data.warnings, "");
  data.examples = std::move(sink.examples);
  data.row_numbers = number_rows(comm, share.rows_by_file, data.rows);
  data.entries = allreduce(comm, share.entries, Sum{});
  return data;
}

learn::Examples read_test_data(Comm& comm, const DataFiles& files, TrainingData& training) {
  const auto make_sink = [&] {
    return RowSink{.labels_are_classes = !training.classes.empty(),
                   .known_classes = training.classes};
  };
  RowSink sink = read_share(comm, files, training.form, make_sink).sink;
  assign_classes(sink, training.classes);
  note_unseen_levels(comm, files.paths.front(), training.form, sink);
  std::ranges::move(sink.readings, std::back_inserter(training.readings));
  std::ranges::move(sink.warnings, std::back_inserter(training.warnings));
  return std::move(sink.examples);
}

}  // namespace dist::formats
