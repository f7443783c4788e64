#include "runner/report/training.hpp"

#include <fmt/core.h>

#include <cmath>

namespace dist::report {
namespace {

// The last of each, as a resumed run has several.
struct ModelEvents {
  record::Value roc;
  record::Value largest_weights;

  explicit ModelEvents(const Run& run) {
    record::for_each_event(run.path, [&](const record::Value& event) {
      if (event["event"].text() == "roc") roc = event;
      if (event["event"].text() == "largest_weights") largest_weights = event["weights"];
    });
  }
};

Curve roc_curve(const Result& result, const record::Value& roc) {
  const double auc = result.typical().summary["result"]["test_auc"].number();
  Curve curve{fmt::format("{} (AUC {:.4f})", result.label, auc)};
  const auto& false_rates = roc["false_positive_rate"].items();
  const auto& true_rates = roc["true_positive_rate"].items();
  for (std::size_t i = 0; i < std::min(false_rates.size(), true_rates.size()); ++i) {
    curve.samples.push_back({false_rates[i].number(), {true_rates[i].number()}});
  }
  return curve;
}

BarPlot weights_plot(const std::string& model, const record::Value& weights) {
  BarPlot plot{"Largest weights",
               fmt::format("Of the model at {}, in the units of the input.", model),
               "Size of the weight",
               {"positive", "negative"},
               {}};
  for (const record::Value& item : weights.items()) {
    std::string label = item["feature"].text();
    if (!item["class"].is_null()) label += fmt::format(" ({})", item["class"].text());
    const double weight = item["weight"].number();
    plot.bars.push_back({printable(label), {std::max(weight, 0.0), std::max(-weight, 0.0)}});
  }
  return plot;
}

}  // namespace

void add_model_plots(Section& section, const std::vector<Series>& all) {
  LinePlot roc{"ROC curve",
               "The test rows that each threshold on the score gives to the second class.",
               {"False positive rate"},
               {"True positive rate"},
               {}};
  std::optional<BarPlot> weights;
  double least_loss = INFINITY;
  for (const Series& series : all) {
    for (const Result& result : series.results) {
      const ModelEvents events(result.typical());
      if (!events.roc.is_null()) roc.curves.push_back(roc_curve(result, events.roc));
      const double loss = result.typical().summary["result"]["cv_loss"].number(INFINITY);
      if (events.largest_weights.is_null() || (weights && !(loss < least_loss))) continue;
      least_loss = loss;
      weights = weights_plot(result.label, events.largest_weights);
    }
  }
  if (!roc.curves.empty()) roc.curves.push_back({"chance", {{0, {0}}, {1, {1}}}, true});
  section.add(draw(roc));
  if (weights) section.add(draw(*weights));
}

}  // namespace dist::report
