#include "jobs/ps/dry_run.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/units.hpp"
#include "learn/server/prepared.hpp"
#include "learn/service/training_input.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::jobs {
namespace {

// An upper estimate, which takes every entry for a feature of its own as far as the width allows.
double bytes_of_a_rank(const formats::TrainingData& data, const problem::Training& training,
                       ps::Roles roles, bool has_residues) {
  const double rows = std::ceil(static_cast<double>(data.rows) / roles.workers);
  const double entries = static_cast<double>(data.entries) / roles.workers;
  const auto features = static_cast<double>(std::min(data.width, data.entries));
  const double of_rows = problem::bytes_of_rows(
      rows, entries, data.form ? data.form->encoding.numeric_columns() : 0, has_residues);
  const int outputs = learn::outputs_for(data.classes.size());
  const double slots = features / roles.servers;
  const double of_worker =
      of_rows * (training.folds ? 2 : 1) +
      ps::training_bytes(rows, entries, std::min(entries, features), 0, outputs);
  const double of_server = ps::training_bytes(0, 0, 0, slots, outputs);
  return roles.first_worker > 0 ? std::max(of_worker, of_server) : of_worker + of_server;
}

}  // namespace

std::string plan_training(Comm& comm, const problem::Training& training, int ranks) {
  const problem::TrainingInput input = survey_input(comm, training);
  agree(comm, [&] { read_init(comm, training, input); });
  const ps::Roles roles(ranks, training.servers);
  // Generated values are floats.
  const bool has_residues = training.generator.empty() || training.standardize.value_or(false);
  std::string text;
  for (const formats::TableReading& reading : input.data.readings) text += reading.line() + '\n';
  for (const std::string& warning : input.data.warnings) text += "warning: " + warning + '\n';
  return text + input.describe() +
         fmt::format("workers: {}, servers: {}, optimizer: {}\n", roles.workers, roles.servers,
                     problem::optimizer_kind().spell(training.method)) +
         fmt::format(
             "each rank needs up to about {} of memory\n",
             format_size(std::llround(bytes_of_a_rank(input.data, training, roles, has_residues))));
}

}  // namespace dist::jobs
