#include "jobs/ps/figures.hpp"

#include <fmt/core.h>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "learn/service/settings.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::jobs {
namespace {

using record::Value;

struct Metric {
  const char* field;
  const char* name;
  std::optional<double> ps::Metrics::* value;
};
constexpr std::array<Metric, 6> listed_metrics{{
    {"test_accuracy", "accuracy", &ps::Metrics::accuracy},
    {"test_log_loss", "log loss", &ps::Metrics::log_loss},
    {"test_auc", "AUC", &ps::Metrics::auc},
    {"test_deviance", "deviance", &ps::Metrics::deviance},
    {"test_rmse", "rmse", &ps::Metrics::rmse},
    {"test_r2", "R2", &ps::Metrics::r2},
}};

Value counts(const std::vector<double>& whole_numbers) {
  return std::vector<std::int64_t>(whole_numbers.begin(), whole_numbers.end());
}

}  // namespace

std::string describe_gap(const ps::Result& result) {
  if (!std::isfinite(result.gap)) return "at an unknown distance from the optimum";
  return fmt::format("{} within {:.2g} of the optimum",
                     result.gap_is_proven ? "proven" : "estimated", result.gap);
}

std::string describe_shortfall(const ps::Result& result, const ps::Options& options) {
  const bool has_rate = takes_gradient_steps(result.progress.method);
  if (result.stop == ps::Stop::diverged) {
    return fmt::format("training diverged in epoch {}, and no new model was saved\n  fix: {}",
                       epochs_begun(result.progress),
                       has_rate ? "lower --learning-rate or --staleness, or use --optimizer auto, "
                                  "which needs no learning rate"
                                : "use --optimizer auto and --standardize, and check --init");
  }
  if (is_answer(result.stop, options)) return "";

  const std::string reached = fmt::format("the saved model is {}, and the tolerance is {:g}",
                                          describe_gap(result), options.tolerance);
  if (result.stop == ps::Stop::out_of_memory) {
    return fmt::format(
        "the lbfgs optimiser does not fit in memory; {}\n  fix: add --resume, with more memory, "
        "more nodes or --optimizer sdca",
        reached);
  }
  if (result.stop == ps::Stop::precision_limit) {
    return fmt::format(
        "rounding stopped all progress; {}\n  fix: raise --tolerance or --l2, or "
        "use --standardize",
        reached);
  }
  const char* cap = result.stop == ps::Stop::epoch_cap ? "epochs" : "max-updates";
  return fmt::format(
      "stopped at the cap on {0}; {1}\n  fix: raise --{0} and add --resume, raise --tolerance, or "
      "{2}",
      cap, reached,
      options.method == ps::Method::automatic ? "raise --l2" : "use --optimizer auto");
}

std::string describe_metrics(const ps::Metrics& metrics) {
  std::vector<std::string> parts;
  for (const auto [field, name, value] : listed_metrics) {
    if (metrics.*value) parts.push_back(fmt::format("{} {:.6f}", name, *(metrics.*value)));
  }
  return joined(parts, ", ");
}

void record_round(Context& context, const ps::Options& options, const ps::RoundEvent& round) {
  const ps::Progress& progress = round.progress;
  const std::string optimizer = problem::optimizer_kind().spell(progress.method);
  context.event("epoch", {{"epoch", progress.epochs},
                          {"clocks", progress.clocks},
                          {"updates", progress.updates},
                          {"optimizer", optimizer},
                          {"objective", round.objective},
                          {"gap", round.gap},
                          {"staleness", counts(round.activity.staleness)},
                          {"compute_seconds", round.activity.compute_seconds},
                          {"wait_seconds", round.activity.wait_seconds},
                          {"sleep_seconds", round.activity.sleep_seconds},
                          {"bytes_sent", counts(round.activity.bytes_sent)}});

  // The gap falls by about the same factor in each epoch.
  double done = progress.epochs / static_cast<double>(options.epochs);
  if (0 < options.tolerance && options.tolerance < 1 && round.gap < 1) {
    done = std::max(done, std::log(round.gap) / std::log(options.tolerance));
  }
  context.progress(fmt::format("epoch {} ({}), objective {:.6g}, gap {:.2g}",
                               epochs_begun(progress), optimizer, round.objective, round.gap),
                   std::min(done, 1.0));
}

Value figures_of(Comm& comm, const ps::Result& result) {
  Value figures =
      Value::object({{"rows", result.rows},
                     {"features", result.model.width},
                     {"loss", result.model.loss->name()},
                     {"optimizer", problem::optimizer_kind().spell(result.progress.method)},
                     {"epochs", epochs_begun(result.progress)},
                     {"clocks", result.progress.clocks},
                     {"updates", result.progress.updates},
                     {"max_staleness", result.progress.max_staleness}});
  if (result.stop == ps::Stop::diverged) return figures;
  const std::int64_t nonzero =
      std::ranges::count_if(result.model.weights, [](double weight) { return weight != 0; });
  return figures.set("objective", result.objective)
      .set("gap", result.gap)
      .set("gap_kind", result.gap_is_proven ? "proven" : "estimated")
      .set("nonzero_weights", allreduce(comm, nonzero, Sum{}));
}

void record_test(Context& context, const ps::Metrics& metrics, Outcome& outcome) {
  for (const auto [field, name, value] : listed_metrics) {
    if (metrics.*value) outcome.result.set(field, metrics.*value);
  }
  outcome.text +=
      fmt::format("test {} on {}\n", describe_metrics(metrics), counted(metrics.rows, "row"));
  if (metrics.strangers > 0) {
    context.warn(
        fmt::format("{} test rows have a label that no training row has, and count as wrong",
                    format_count(metrics.strangers)));
  }
  if (metrics.roc.empty()) return;
  Value false_rates = Value::list();
  Value true_rates = Value::list();
  for (const ps::RocPoint point : metrics.roc) {
    false_rates.push(point.false_positive_rate);
    true_rates.push(point.true_positive_rate);
  }
  context.event("roc", {{"false_positive_rate", false_rates}, {"true_positive_rate", true_rates}});
}

void record_largest_weights(Comm& comm, Context& context, const learn::Model& piece,
                            const formats::InputForm& form) {
  constexpr std::size_t shown = 20;
  struct Weight {
    double value;
    learn::Feature feature;
    std::int64_t output;
  };
  std::vector<Weight> largest;
  double threshold = 0;
  const auto keep_largest = [&] {
    std::ranges::stable_sort(largest, std::greater{}, [](Weight w) { return std::abs(w.value); });
    if (largest.size() < shown) return;
    largest.resize(shown);
    threshold = std::abs(largest.back().value);
  };
  const std::int64_t outputs = piece.outputs();
  for (std::int64_t at = 0; at < std::ssize(piece.weights); ++at) {
    if (!(std::abs(piece.weights[at]) > threshold)) continue;
    largest.push_back({piece.weights[at], piece.features[at / outputs], at % outputs});
    if (largest.size() == 2 * shown) keep_largest();
  }
  largest = allgather_joined(comm, largest);
  keep_largest();

  std::optional<formats::FeatureNames> names;
  if (form) names.emplace(form->encoding, form->shown_names());
  Value weights = Value::list();
  for (const auto [value, feature, output] : largest) {
    Value item = Value::object({{"feature", names ? (*names)(feature) : std::to_string(feature)}});
    if (outputs > 1) item.set("class", piece.classes[output]);
    weights.push(item.set("weight", value));
  }
  context.event("largest_weights", {{"weights", weights}});
}

}  // namespace dist::jobs
