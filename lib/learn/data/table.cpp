#include "learn/data/offsets.hpp"
#include "learn/data/rows.hpp"

namespace dist::formats {
namespace {

constexpr std::int64_t chunk_bytes = 256 << 10;

double target_of(const CsvReader& reader, std::optional<std::size_t> label, RowSink& sink) {
  if (!label || (sink.labels_are_optional && is_missing(reader.cell(*label)))) return no_target;
  const auto refuse = [&](const auto& cause, const auto& remedy) {
    reader.refuse(*label, cause, remedy);
  };
  if (!sink.labels_are_classes) return sink.number_target(bounded_number(reader, *label), refuse);
  return sink.class_target(reader.text(*label), reader.as_written(*label), reader.offset(), refuse);
}

double offset_of(const CsvReader& reader, std::size_t cell) {
  const std::optional<double> plain = reader.try_number(cell);
  const double offset = plain && std::isinf(*plain) ? *plain : reader.number(cell);
  if (!learn::is_possible_offset(offset)) {
    reader.refuse(cell, learn::impossible_offset, learn::offset_remedy);
  }
  return offset;
}

double row_weight_of(const CsvReader& reader, std::size_t cell) {
  const double weight = bounded_number(reader, cell);
  if (weight < 0) reader.refuse(cell, "the weight is negative", "give weights of 0 or more");
  return weight;
}

}  // namespace

void read_table(const std::string& path, const TableColumns& columns, const DataOptions& options,
                RowSink& sink) {
  const auto [layout, features, label, offset] =
      match_table(path, columns, options, sink.known_classes, sink.labels_are_optional);
  std::optional<std::size_t> weight;
  if (sink.reads_row_weights) weight = find_weight(layout, columns, options);
  if (!sink.encoder)
    sink.encoder = std::make_unique<Encoder>(columns.encoding, Encoder::Mode::apply);

  CsvReader reader(
      layout, sink.piece,
      sink.labels_are_optional ? CsvReader::Use::predictions : CsvReader::Use::examples);
  std::int64_t rows = 0;
  std::optional<std::int64_t> chunk_start;
  for (; rows < sink.most_rows && reader.next_row(); ++rows) {
    if (!chunk_start) chunk_start = reader.offset();
    if (reader.offset() - *chunk_start >= chunk_bytes) {
      sink.after_chunk(reader.offset() - std::exchange(*chunk_start, reader.offset()));
    }
    if (weight && sink.examples.row_weights.emplace_back(row_weight_of(reader, *weight)) == 0) {
      sink.examples.dense_columns = sink.encoder->encoding().numeric_columns();
      sink.examples.add_blank_row();
      if (offset) sink.examples.offsets.push_back(0);
      continue;
    }
    if (offset) sink.examples.offsets.push_back(offset_of(reader, *offset));
    sink.encoder->add_row(reader, features, sink.examples, sink.keys);
    sink.examples.end_row(target_of(reader, label, sink));
  }
  sink.after_chunk(0);

  std::vector<const char*> roles(layout.width, "ignored");
  for (std::size_t j = 0; j < features.size(); ++j) {
    const bool is_category = sink.encoder->encoding().columns[j].is_category;
    roles[features[j]] = is_category ? "category" : "feature";
  }
  if (label) roles[*label] = "label";
  if (offset) roles[*offset] = "offset";
  if (weight) roles[*weight] = "weight";
  sink.readings.push_back(layout.reading(rows, [&](std::size_t index) { return roles[index]; }));
}

}  // namespace dist::formats
