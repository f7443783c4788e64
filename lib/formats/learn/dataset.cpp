#include "formats/learn/dataset.hpp"

#include <fmt/core.h>

#include "collective/collective.hpp"
#include "core/files.hpp"
#include "core/machine.hpp"
#include "core/strings.hpp"
#include "core/units.hpp"
#include "formats/learn/libsvm.hpp"
#include "formats/text/lines.hpp"

namespace dist::formats {
namespace {

// A digit, a colon and the start of a number, after a space or at the start of the line.
bool has_libsvm_entry(std::string_view line) {
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos) return false;
  const std::string_view before = line.substr(0, colon);
  const std::string_view index = before.substr(before.find_last_of(" \t") + 1);
  return index == "qid" || parse_integer(index).has_value();
}

// Makes room for the whole share from what its first chunks held, since growing would copy it all.
void make_room(learn::Examples& examples, double growth, int sharers) {
  const auto scaled = [&](std::size_t size) {
    return static_cast<std::size_t>(static_cast<double>(size) * growth);
  };
  const std::size_t entries = scaled(examples.entries.size());
  const std::size_t remainders = scaled(examples.remainders.size());
  const std::size_t rows = scaled(examples.targets.size());
  require_memory(static_cast<double>(8 * entries + 4 * remainders + 16 * rows),
                 "a rank's share of the rows", sharers);
  examples.entries.reserve(entries);
  examples.remainders.reserve(remainders);
  examples.starts.reserve(rows);
  examples.targets.reserve(rows);
}

RowSink read_share(Comm& comm, const DataFiles& files, const InputForm& form,
                   bool labels_are_classes) {
  RowSink sink{.labels_are_classes = labels_are_classes};
  agree(comm, [&] {
    if (comm.rank() < files.first_reader) return;
    const int parts = comm.size() - files.first_reader;
    double share = 0;
    for (const std::string& path : files.paths) {
      share += static_cast<double>(InputFile(path).size()) / parts;
    }
    double done = 0;
    double next_estimate = 1;
    sink.after_chunk = [&](std::int64_t bytes) {
      done += static_cast<double>(bytes);
      if (done < next_estimate) return;
      // A gzipped file outlasts its size; its room then doubles.
      next_estimate = done < share ? 1.05 * share : 2 * done;
      make_room(sink.examples, 1.1 * next_estimate / done, comm.ranks_on_my_node());
    };
    for (const std::string& path : files.paths) {
      read_rows(path, form, comm.rank() - files.first_reader, parts, sink);
      ++sink.file;
    }
    sink.after_chunk = nullptr;
  });
  const std::int64_t most_rows = allreduce(comm, sink.examples.size(), Max{});
  agree(comm, [&] {
    if (most_rows == 0)
      throw InputError(files.paths.front(), "there are no rows", "check the path");
    if (most_rows > std::numeric_limits<std::int32_t>::max()) {
      throw InputError(files.paths.front(), "a rank has over 2 billion rows", "use more ranks");
    }
  });
  return sink;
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
    if (!data.form || data.form->names.empty()) refuse_heading(all, paths);
    if (comm.rank() == 0) data.warnings.push_back(likely_slip(all, paths));
  });
}

}  // namespace

bool is_table(const std::string& path) {
  std::string name = lowercase(path);
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  if (name.ends_with(".csv") || name.ends_with(".tsv")) return true;

  LineReader reader(path);
  int lead_of_table = 0;
  std::string_view line;
  for (int seen = 0; seen < 20 && reader.next_line(line);) {
    line = trimmed(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    ++seen;
    if (has_libsvm_entry(line)) {
      --lead_of_table;
    } else if (line.find_first_of(",;|\t") != std::string_view::npos) {
      ++lead_of_table;
    }
  }
  return lead_of_table > 0;
}

void read_rows(const std::string& path, const InputForm& form, int part, int parts, RowSink& sink) {
  if (is_table(path) != form.has_value()) {
    throw InputError(path,
                     form ? "this is a LIBSVM file, and the training data is a table"
                          : "this is a table, and the training data is in LIBSVM form",
                     "save both in one form");
  }
  if (form) {
    read_table(path, *form, part, parts, sink);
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

TrainingData read_training_data(Comm& comm, const DataFiles& files, const std::string& label,
                                bool labels_are_classes) {
  const std::string& first = files.paths.front();
  TrainingData data;
  agree(comm, [&] {
    if (is_table(first)) {
      data.form = find_columns(first, label);
      if (comm.rank() == 0) data.warnings.push_back(data.form->doubt);
    } else if (!label.empty()) {
      throw InputError(first, "a LIBSVM file has no label column to choose",
                       "leave out data.label");
    }
  });
  RowSink sink = read_share(comm, files, data.form, labels_are_classes);
  if (labels_are_classes) agree_on_classes(comm, sink.labels, files.paths, data);
  assign_classes(sink, data.classes);
  std::erase(data.warnings, "");
  data.examples = std::move(sink.examples);
  data.features = allreduce(comm, sink.features, Max{});

  agree(comm, [&] {
    if (data.features == 0) {
      throw InputError(first, "no row has a feature",
                       "write each row as LABEL INDEX:VALUE INDEX:VALUE ...");
    }
    const std::int64_t outputs = learn::outputs_for(data.classes.size());
    if (data.features * outputs <= learn::max_weights) return;
    throw InputError(first,
                     fmt::format("{} classes and {} features make over {} weights", outputs,
                                 format_count(data.features), format_count(learn::max_weights)),
                     "hash the features into a smaller range");
  });
  return data;
}

learn::Examples read_test_data(Comm& comm, const DataFiles& files, const InputForm& form,
                               const std::vector<std::string>& classes) {
  RowSink sink = read_share(comm, files, form, !classes.empty());
  assign_classes(sink, classes);
  return std::move(sink.examples);
}

}  // namespace dist::formats
