#include "runner/run/context.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "parallel/collective/collective.hpp"
#include "runner/launch/signals.hpp"
#include "runner/record/folder.hpp"

namespace dist::run {

Context::Context(Comm& comm, const RunOptions& options, record::Recorder& recorder,
                 record::Value& manifest, std::optional<record::Checkpoint> checkpoint,
                 std::any* kept)
    : comm_(comm),
      options_(options),
      recorder_(recorder),
      manifest_(manifest),
      checkpoint_(std::move(checkpoint)),
      kept_(kept) {}

std::string Context::path(std::string_view name) const {
  return record::path_in(options_.out, name);
}

void Context::begin(Phase phase) {
  const bool stopping = allreduce(comm_, launch::stop_requested() ? 1 : 0, Max{}) != 0;
  if (stopping && phase == Phase::work) throw AgreedError(Error(ExitStatus::interrupted, ""));
  recorder_.begin(phase);
  since_checkpoint_.restart();
}

void Context::describe_input(const std::string& file, std::string_view line,
                             const record::Value& layout) {
  on_first_rank(comm_, [&] {
    recorder_.log(record::Level::notice, line);
    std::vector<record::Value> inputs = manifest_["inputs"].items();
    for (record::Value& input : inputs) {
      if (input["path"] == file) input.set("read_as", line).set("layout", layout);
    }
    manifest_.set("inputs", inputs);
    save_manifest();
  });
}

void Context::save_manifest() const { record::write_json(path(record::manifest_file), manifest_); }

Demand Context::poll() const {
  if (launch::stop_requested()) return Demand::checkpoint_and_stop;
  const double period = options_.checkpoint_every;
  return period > 0 && since_checkpoint_.seconds() >= period ? Demand::checkpoint
                                                             : Demand::carry_on;
}

void Context::save_checkpoint(const record::CheckpointData& data) {
  const Stopwatch clock;
  record::write_checkpoint(comm_, path(record::checkpoint_file), data);
  agree(comm_, [&] {
    event("checkpoint", record::Value::object({{"seconds", clock.seconds()}}));
    log(fmt::format("saved a checkpoint in {}", format_duration(clock.seconds())));
    recorder_.flush();
  });
  since_checkpoint_.restart();
}

}  // namespace dist::run
