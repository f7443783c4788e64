#include "learn/data/frame.hpp"

#include <numeric>

#include "learn/data/frame_reader.hpp"
#include "parallel/collective/collective.hpp"
#include "parallel/comm/threads.hpp"

namespace dist::formats {
namespace {

learn::Examples encode_rows(FrameReader& reader, Encoder& encoder, Range rows,
                            std::span<const double> row_weights,
                            const std::function<void()>& pause) {
  constexpr std::int64_t rows_between_pauses = 1 << 12;
  std::vector<std::size_t> cells(encoder.encoding().columns.size());
  std::iota(cells.begin(), cells.end(), 0);
  learn::Examples examples{.dense_columns = encoder.encoding().numeric_columns()};
  examples.entries.reserve(rows.size() * cells.size());
  examples.dense_values.reserve(rows.size() * examples.dense_columns);
  learn::KeyAllocator keys;
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    if (i % rows_between_pauses == 0) pause();
    if (!row_weights.empty() && examples.row_weights.emplace_back(row_weights[i]) == 0) {
      examples.add_blank_row();
      continue;
    }
    reader.go_to(i);
    encoder.add_row(reader, cells, examples, keys);
    examples.end_row(0);
  }
  return examples;
}

// The kinds of the columns are a guess.
TableColumns form_of_frame(const Frame& frame) {
  if (frame.columns.empty()) throw InputError(frame_name, "it has no columns", "");
  if (frame.hash_bits < 0 || frame.hash_bits > 30) {
    throw InputError("hash_bits", "it must be from 1 to 30", "");
  }
  TableColumns form{.features = std::ssize(frame.columns),
                    .label_position = std::ssize(frame.columns),
                    .encoding = {.hash_bits = frame.hash_bits}};
  form.label_name = as_cell(frame.label);
  std::ranges::transform(frame.missing, std::back_inserter(form.missing), as_cell);
  for (const Frame::Column& column : frame.columns) {
    const bool has_words = std::ranges::any_of(
        column.words, [](const std::string& word) { return kind_of_cell(word) == CellKind::word; });
    form.names.push_back(as_cell(column.name));
    form.encoding.columns.push_back(
        {.is_category = column.is_categorical || has_words, .is_listed = column.is_categorical});
  }
  return form;
}

}  // namespace

TrainingData read_training_frame(Comm& comm, const Frame& frame, Range share,
                                 std::span<const double> row_weights,
                                 const std::function<void()>& pause) {
  TrainingData data;
  TableColumns& form = data.form.emplace(agree(comm, [&] { return form_of_frame(frame); }));
  FrameReader reader = agree(comm, [&] { return FrameReader(frame, form.missing); });
  for (Encoding::Column& column : form.encoding.columns) {
    column.is_category = allreduce(comm, int{column.is_category}, Max{}) != 0;
  }
  // As for files: all rows decide what kind a column is, and are read again after a wrong guess.
  for (auto mode = Encoder::Mode::probe;; mode = Encoder::Mode::learn) {
    Encoder encoder(form.encoding, mode);
    data.examples = {};
    data.examples =
        agree(comm, [&] { return encode_rows(reader, encoder, share, row_weights, pause); });
    const std::vector<Census> census = encoder.census(comm);
    if (!revise_kinds(form.encoding, census)) continue;
    form.encoding = std::move(encoder).finish(comm, census, data.examples);
    on_first_rank(comm, [&] { data.warnings = check_columns(frame_name, form, census); });
    data.width = form.encoding.width();
    return data;
  }
}

learn::Examples read_frame(const Frame& frame, const TableColumns& form,
                           std::vector<std::string>& warnings) {
  if (std::ssize(frame.columns) != form.features) {
    throw InputError(frame_name, "its columns are not those of the training data", "");
  }
  FrameReader reader(frame, form.missing);
  Encoder encoder(form.encoding, Encoder::Mode::apply);
  learn::Examples examples = encode_rows(reader, encoder, {0, frame.rows}, {}, [] {});
  Comm alone = solo_comm();
  note_unseen_levels(frame_name, form, encoder.census(alone), warnings);
  return examples;
}

}  // namespace dist::formats
