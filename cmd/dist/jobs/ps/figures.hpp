#pragma once

// What a training run tells: its events, and the figures of its result.

#include <string>

#include "jobs/job.hpp"
#include "learn/data/dataset.hpp"
#include "learn/server/metrics.hpp"
#include "learn/server/types.hpp"

namespace dist::jobs {

// "proven within 3e-05 of the optimum"
std::string describe_gap(const ps::Result& result);

// Why the run is no answer; empty if it is one.
std::string describe_shortfall(const ps::Result& result, const ps::Options& options);

// "accuracy 0.849825, log loss 0.324061, AUC 0.902213"
std::string describe_metrics(const ps::Metrics& metrics);

void record_round(Context& context, const ps::Options& options, const ps::RoundEvent& round);

// Collective. The fields of summary.json's `result`.
record::Value figures_of(Comm& comm, const ps::Result& result);

// Adds the test figures to the outcome, and records the ROC curve.
void record_test(Context& context, const ps::Metrics& metrics, Outcome& outcome);

// Collective. An event for the report.
void record_largest_weights(Comm& comm, Context& context, const learn::Model& piece,
                            const formats::InputForm& form);

}  // namespace dist::jobs
