#include "learn/data/dataset.hpp"

#include "base/strings.hpp"
#include "parallel/collective/collective.hpp"
#include "parallel/comm/threads.hpp"

namespace dist::formats {
namespace {

// The kinds of a table's columns are guessed from so many rows, and then checked against all.
constexpr std::int64_t rows_for_guess = 1000;

// Reads the tables and completes the form's encoding. All rows decide what kind a column is, so
// the rank count cannot matter. They are read again if the guess was wrong, or to point at a word
// among numbers.
Share read_tables(Comm& comm, const DataFiles& files, bool labels_are_classes, TrainingData& data) {
  TableColumns& form = *data.form;
  Encoding kinds = form.encoding;
  const auto sink_for = [&](Encoder::Mode mode) {
    return RowSink{.labels_are_classes = labels_are_classes,
                   .reads_row_weights = !files.options.weight.empty(),
                   .encoder = std::make_unique<Encoder>(kinds, mode)};
  };
  agree(comm, [&] {
    RowSink sample = sink_for(Encoder::Mode::probe);
    sample.most_rows = rows_for_guess;
    read_table(files.paths.front(), form, files.options, sample);
    Comm alone = solo_comm();
    revise_kinds(kinds, sample.encoder->census(alone));
  });
  Share share;
  std::vector<Census> census;
  // Learning refuses a word among numbers, so a column changes its kind at most twice.
  for (auto mode = Encoder::Mode::probe;; mode = Encoder::Mode::learn) {
    share = {};
    share = read_share(comm, files, data.form, [&] { return sink_for(mode); });
    census = share.sink.encoder->census(comm);
    if (revise_kinds(kinds, census)) break;
  }

  form.encoding = std::move(*share.sink.encoder).finish(comm, census, share.sink.examples);
  share.sink.encoder.reset();
  on_first_rank(comm, [&] { data.warnings = check_columns(files.paths.front(), form, census); });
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
  const learn::Feature end = allreduce(comm, share.sink.end_of_indices, Max{});
  if (end == 0) {
    throw AgreedError(InputError(files.paths.front(), "no row has a feature",
                                 "write each row as LABEL INDEX:VALUE INDEX:VALUE ..."));
  }
  // The largest index of all has no column in a width that 63 bits can hold.
  if (end > learn::max_feature) {
    data.warnings.push_back(files.paths.front() +
                            ": no SciPy matrix is wide enough for the index 2^63 - 1, so read the "
                            "arrays `indices` and `data` of weights.npz with numpy.load");
  }
  data.width = width.value_or(std::min(end, learn::max_feature));
  return share;
}

void agree_on_classes(Comm& comm, const LabelBook& mine, const DataFiles& files,
                      TrainingData& data) {
  std::string lines;
  for (const std::string& spelling : mine.spellings()) lines += spelling + '\n';
  const auto all_lines = allgather_joined(comm, lines);
  const std::vector<std::string> spellings = split({all_lines.data(), all_lines.size()}, '\n');
  const std::vector<LabelUse> uses = allgather_joined(comm, mine.uses());
  agree(comm, [&] {
    LabelBook all;
    for (std::size_t i = 0; i < uses.size(); ++i) all.add(spellings[i], uses[i]);
    const bool is_listed =
        data.form ? data.form->label_is_listed : files.options.lists_sparse_label();
    const std::string doubt = check_labels(all, files.paths, data.form.has_value(), is_listed);
    if (comm.rank() == 0 && !doubt.empty()) data.warnings.push_back(doubt);
    data.classes = classes_of(all);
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
  if (labels_are_classes) agree_on_classes(comm, sink.labels, files, data);
  assign_classes(sink, data.classes);
  data.examples = std::move(sink.examples);
  data.row_numbers = std::move(share.row_numbers);
  data.rows = share.rows;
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
  if (training.form) {
    note_unseen_levels(files.paths.front(), *training.form, sink.encoder->census(comm),
                       training.warnings);
  }
  std::ranges::move(sink.readings, std::back_inserter(training.readings));
  return std::move(sink.examples);
}

}  // namespace dist::formats
