#include "learn/service/prediction.hpp"

#include "base/error.hpp"
#include "formats/text/table_keys.hpp"
#include "parallel/comm/threads.hpp"

namespace dist::problem {

config::Schema prediction_schema(formats::DataOptions& options) {
  config::Schema schema;
  schema.table("data", "");
  declare_table_keys(schema, options.layout);
  schema.add("ignore", options.ignore, config::text(), "Columns to leave out, by name or from 1")
      .for_reading();
  schema
      .add("offset", options.offset, config::text(),
           "The column of offsets, if it is not that of training")
      .for_reading();
  declare_missing(schema, options.layout);
  return schema;
}

PredictedFile predict_file(const SavedModel& saved, const std::string& path,
                           const formats::DataOptions& options, const OnPrediction& on_row) {
  const learn::Model& model = saved.model;
  if (!options.offset.empty() && !(saved.form && saved.form->offset_position)) {
    throw InputError("data.offset", "the model was trained without an offset", "leave it out");
  }
  learn::Predictor predictor(model);
  std::int64_t rows = 0;
  formats::RowSink sink{.labels_are_classes = !model.classes.empty(),
                        .labels_are_optional = true,
                        .known_classes = model.classes};
  sink.after_chunk = [&](std::int64_t /*bytes*/) {
    formats::assign_classes(sink, model.classes);
    const learn::Examples examples = sink.take_examples();
    for (std::int64_t i = 0; i < examples.size(); ++i, ++rows) {
      on_row(predictor, predictor.predict(examples, i), examples.targets[i]);
    }
  };
  formats::read_rows(path, saved.form, options, sink);
  if (rows == 0) throw InputError(path, "there are no rows", "check the path");
  Comm alone = solo_comm();
  std::vector<std::string> warnings;
  if (saved.form)
    formats::note_unseen_levels(path, *saved.form, sink.encoder->census(alone), warnings);
  return {rows, std::move(sink.readings), std::move(warnings)};
}

}  // namespace dist::problem
