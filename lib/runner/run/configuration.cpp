#include "runner/run/configuration.hpp"

#include "base/config/render.hpp"
#include "base/units.hpp"

namespace dist::run {
namespace {

using config::Form;
using record::Value;

constexpr int max_ranks = 1'000'000;

void declare(config::Schema& schema, RunOptions& run) {
  using namespace config;
  schema
      .add("name", run.name, text(),
           "Names the run folder and the batch job; by default the file's stem")
      .example(R"("study")")
      .may_change();
  schema.table("run", "Where and how it runs");
  schema
      .add("ranks", run.ranks, or_word(count(1, max_ranks), "all", all_cores),
           "How many ranks; \"all\" is the physical cores. Under mpirun or srun, its count")
      .may_change();
  schema
      .add(
          "transport", run.transport,
          choice<TransportKind>({{"mpi", TransportKind::mpi}, {"threads", TransportKind::threads}}),
          "Ranks as MPI processes, or as threads of one process")
      .may_change();
  schema
      .add("out", run.out, path(),
           "The run folder; by default a new one under runs/ in the working directory")
      .example(R"("runs/study")");
  schema.add("seed", run.seed, count(0), "Seeds everything that is random");
  schema
      .add("checkpoint_every", run.checkpoint_every, duration(),
           "Time between checkpoints; 0 for none but on a signal")
      .may_change();
}

Value typed_word(Form form, const std::string& word) {
  if (form == Form::boolean) return config::boolean().parse(word);
  if (form == Form::scalar && config::is_literal(word)) return record::parse_json(word, "");
  if (form != Form::plain) return word;
  if (const auto whole = parse_count(word)) return *whole;
  if (const auto real = parse_real(word)) return *real;
  return word;
}

}  // namespace

Configuration::Configuration(const JobType& type, const config::Settings& settings)
    : job(type.make()) {
  if (type.is_benchmark) run.ranks = all_cores;
  declare(schema, run);
  job->declare(schema);
  config::declare(schema, sweep);
  launch::declare(schema, slurm);
  schema.keep_out_of_sweeps({"name", "run.out", "sweep", "slurm"});
  schema.assign(settings);
}

Value typed_value(const config::Option& option, const std::optional<config::Words>& words) {
  if (!words) return {};
  Value items = Value::list();
  for (const std::string& word : *words) items.push(typed_word(option.kind.form, word));
  return option.is_list ? items : items.items().front();
}

bool is_recorded(const config::Option& option) {
  return option.table != "slurm" && option.table != "sweep" && option.key != "run.out";
}

Value settings_of(const config::Schema& schema) {
  Value settings = Value::object();
  for (const config::Option& option : schema.flattened()) {
    if (is_recorded(option)) settings.set(option.key, typed_value(option, option.load()));
  }
  return settings;
}

}  // namespace dist::run
