#include "jobs/ps/predict.hpp"

#include "commands/commands.hpp"
#include "learn/service/prediction.hpp"

namespace dist::cli {
namespace {

std::vector<Flag> predict_flags() {
  std::vector<Flag> flags{
      {"output", "FILE", "Write the CSV here, and not to standard output", 'o'}};
  formats::DataOptions unused;
  const config::Schema schema = problem::prediction_schema(unused);
  for (const config::Option& option : schema.options()) {
    flags.push_back({.name = option.flag_name,
                     .placeholder = option.kind.placeholder,
                     .help = option.help,
                     .choices = option.kind.keywords});
  }
  return flags;
}

ExitStatus run_predict(const Arguments& arguments) {
  jobs::PredictRequest request{.run_folder = arguments.operands[0],
                               .data = arguments.operands[1],
                               .output = arguments.value("output")};
  config::Schema schema = problem::prediction_schema(request.tables);
  config::Experiment given;
  config::apply_flags(given, schema, arguments.flags);
  if (!given.axes.empty()) {
    throw InputError(given.axes[0].values[0].where, "is given several values", "give it one");
  }
  schema.assign(given.settings);
  jobs::predict(request);
  return ExitStatus::done;
}

}  // namespace

Command predict_command() {
  return {
      .name = "predict",
      .summary = "Apply a trained model to a LIBSVM file or a table",
      .operands = {{"RUN", "The folder of a ps-train run, or of a sweep for its best point"},
                   {"DATA", "Rows in the form of the training data, with or without labels"}},
      .flags = predict_flags(),
      .examples = {{"dist predict runs/spam new.svm -o labels.csv",
                    "write each row's label and probabilities, and print the accuracy"}},
      .run = run_predict,
  };
}

}  // namespace dist::cli
