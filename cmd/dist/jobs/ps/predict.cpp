#include "jobs/ps/predict.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "formats/text/cells.hpp"
#include "jobs/ps/figures.hpp"
#include "learn/service/prediction.hpp"
#include "parallel/comm/threads.hpp"
#include "runner/run/summary.hpp"
#include "runner/run/sweep_folder.hpp"
#include "runner/run/terminal.hpp"

namespace dist::jobs {
namespace {

using Writer = std::function<void(std::string_view)>;

std::string header_of(const learn::Model& model) {
  std::string line = "prediction";
  if (!model.loss->has_probabilities()) return line + '\n';
  for (const std::string& name : model.classes) {
    line += ',';
    formats::append_text_cell(line, "probability_" + name);
  }
  return line + '\n';
}

void append_row(std::string& text, const learn::Model& model, double prediction,
                std::span<const double> probabilities) {
  if (model.classes.empty()) {
    formats::append_number(text, prediction);
  } else {
    formats::append_text_cell(text, model.classes[static_cast<int>(prediction)]);
  }
  for (const double probability : probabilities) {
    text += ',';
    formats::append_number(text, probability);
  }
  text += '\n';
}

// Writes the table chunk by chunk, and returns a line about it.
std::string predict(const problem::SavedModel& saved, const PredictRequest& request,
                    const Writer& write) {
  const learn::Model& model = saved.model;
  std::string text = header_of(model);
  ps::Scorer scorer(model);
  const auto [rows, readings, warnings] =
      problem::predict_file(saved, request.data, request.tables,
                            [&](learn::Predictor& predictor, double prediction, double target) {
                              append_row(text, model, prediction, predictor.probabilities());
                              scorer.add(predictor, prediction, target);
                              if (text.size() >= 1 << 20) write(std::exchange(text, {}));
                            });
  write(text);
  for (const auto& reading : readings) fmt::print(stderr, "{}\n", reading.line());
  for (const auto& warning : warnings) fmt::print(stderr, "dist: warning: {}\n", warning);

  Comm alone = solo_comm();
  const ps::Metrics score = std::move(scorer).finish(alone);
  std::string line = counted(rows, "row");
  if (score.rows > 0) {
    line += ", " + describe_metrics(score);
    if (score.rows < rows) line += fmt::format(" on the {} with a label", format_count(score.rows));
  }
  if (score.strangers > 0) {
    line += fmt::format("; {} have a label that is none of the model's classes, and count as wrong",
                        format_count(score.strangers));
  }
  return line + '\n';
}

// A sweep stands for its best point.
std::string folder_of_model(const std::string& folder) {
  if (!record::is_sweep_folder(folder)) return folder;
  const record::SweepFolder sweep = record::read_sweep(folder);
  const record::Value best = run::best_point(sweep, "cv_loss");
  if (best.is_null()) {
    throw InputError(folder,
                     "is a sweep with no cv_loss, or with several losses, so no point is the best",
                     "name the folder of one point, or run ps-train's sweep with --folds");
  }
  const auto scored = std::ranges::count_if(sweep.points, [&](const record::SweepPoint& point) {
    return run::read_summary(record::path_in(folder, point.folder))["result"]["cv_loss"]
        .is_number();
  });
  fmt::print(stderr, "using {}, the best of {}\n", best["folder"].text(), counted(scored, "point"));
  if (scored < std::ssize(sweep.points)) {
    fmt::print(stderr, "dist: warning: no cv_loss for {} of the sweep's {} points\n",
               std::ssize(sweep.points) - scored, sweep.points.size());
  }
  return record::path_in(folder, best["folder"].text());
}

}  // namespace

void predict(const PredictRequest& request) {
  const problem::SavedModel saved = problem::read_model(folder_of_model(request.run_folder));
  const std::string& data = request.data;
  const std::optional<std::string>& output = request.output;
  if (!output) return fmt::print(stderr, "{}", predict(saved, request, run::print));
  require_replaceable(*output, "this model's predictions", [&](std::string_view start) {
    return start.starts_with(header_of(saved.model).substr(0, start.size()));
  });
  if (std::error_code missing; std::filesystem::equivalent(*output, data, missing)) {
    throw InputError(*output, "the predictions would overwrite the data", "give -o another name");
  }
  std::string line;
  write_atomically(*output, [&](OutputFile& file) {
    line = predict(saved, request, [&](std::string_view text) { file.write(text); });
  });
  run::print(line);
}

}  // namespace dist::jobs
