#include "runner/record/recorder.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <ctime>
#include <mutex>

#include "base/files.hpp"
#include "runner/record/folder.hpp"
#include "runner/record/progress_line.hpp"

namespace dist::record {
namespace {

constexpr std::array phase_names{"load", "work", "write"};
constexpr std::array log_levels{spdlog::level::info, spdlog::level::info, spdlog::level::warn,
                                spdlog::level::err};
constexpr double flush_every_seconds = 1;

// Creates the file, or cuts off a last line that a crash left unfinished. Returns its size.
std::int64_t prepare_for_lines(const std::string& path) {
  if (!is_file(path)) OutputFile{path};
  const InputFile file(path);
  const std::int64_t tail_start = std::max<std::int64_t>(0, file.size() - (1 << 20));
  const std::string tail = file.read_at(tail_start, file.size() - tail_start);
  const std::int64_t size = tail_start + static_cast<std::int64_t>(tail.rfind('\n') + 1);
  if (size < file.size() && truncate(path.c_str(), size) != 0) {
    throw RunError(path, "cannot write: " + last_system_error());
  }
  return size;
}

}  // namespace

struct Recorder::State {
  State(std::string run_folder, Console shown)
      : folder(std::move(run_folder)), console(shown), line(shown) {}

  Value seconds() const {
    Value all = Value::object({{"total", earlier_total + clock.seconds()}});
    for (std::size_t i = 0; i < phase_names.size(); ++i) {
      all.set(phase_names[i], phase_seconds[i] + (i == phase ? phase_clock.seconds() : 0));
    }
    return all;
  }

  void flush() {
    if (!log_error.empty()) throw RunError("", log_error, "free some space on that disk");
    if (!metrics) return;
    since_flush.restart();
    metrics->write(pending);
    pending.clear();
    // Not worth a wait for the disk, so it is not written through write_atomically.
    const std::string path = path_in(folder, progress_file);
    OutputFile(draft_of(path))
        .write(to_json(Value::object({{"format", folder_format},
                                      {"phase", phase_names[phase]},
                                      {"text", line.text()},
                                      {"seconds", seconds()}})));
    publish_draft(path);
  }

  void flush_if_due() {
    if (since_flush.seconds() >= flush_every_seconds) flush();
  }

  std::mutex mutex;
  std::string folder;
  Console console;
  ProgressLine line;
  spdlog::logger logger{"dist"};
  std::string log_error;

  std::optional<OutputFile> metrics;  // on rank 0
  std::string pending;
  Stopwatch since_flush;

  Stopwatch clock;
  Stopwatch phase_clock;
  std::size_t phase = 0;
  double earlier_total = 0;
  std::array<double, phase_names.size()> phase_seconds{};
};

Recorder::Recorder(const std::string& folder, int rank, Console console,
                   const Value& earlier_seconds)
    : state_(std::make_unique<State>(folder, console)) {
  State& state = *state_;
  state.earlier_total = earlier_seconds["total"].number();
  for (std::size_t i = 0; i < phase_names.size(); ++i) {
    state.phase_seconds[i] = earlier_seconds[phase_names[i]].number();
  }

  const std::string log_path = path_in(folder, fmt::format("logs/rank-{}.jsonl", rank));
  prepare_for_lines(log_path);
  state.logger.sinks().push_back(std::make_shared<spdlog::sinks::basic_file_sink_st>(log_path));
  state.logger.set_pattern(
      fmt::format(R"({{"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","rank":{},"message":%v}})",
                  rank),
      spdlog::pattern_time_type::utc);
  state.logger.flush_on(spdlog::level::info);
  state.logger.set_error_handler([&state](const std::string& error) { state.log_error = error; });

  if (rank != 0) return;
  const std::string metrics_path = path_in(folder, metrics_file);
  const std::int64_t end = prepare_for_lines(metrics_path);
  state.metrics.emplace(metrics_path, OutputFile::Mode::join).write_at(end, std::string_view());
}

Recorder::~Recorder() { state_->line.erase(); }

void Recorder::begin(Phase phase) {
  const std::scoped_lock lock(state_->mutex);
  state_->phase_seconds[state_->phase] += state_->phase_clock.seconds();
  state_->phase = static_cast<std::size_t>(phase);
  state_->phase_clock.restart();
  state_->flush_if_due();
}

Value Recorder::seconds() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->seconds();
}

void Recorder::event(std::string_view name, const Value& figures) {
  if (!state_->metrics) return;
  const std::scoped_lock lock(state_->mutex);
  Value line =
      Value::object({{"time", state_->earlier_total + state_->clock.seconds()}, {"event", name}});
  for (std::size_t i = 0; i < figures.keys().size(); ++i) {
    line.set(figures.keys()[i], figures.items()[i]);
  }
  state_->pending += to_json(line) + "\n";
  state_->flush_if_due();
}

void Recorder::progress(std::string_view text, std::optional<double> done) {
  if (!state_->metrics) return;
  const std::scoped_lock lock(state_->mutex);
  state_->line.update(text, done);
  state_->flush_if_due();
}

void Recorder::flush() {
  const std::scoped_lock lock(state_->mutex);
  state_->flush();
}

void Recorder::log(Level level, std::string_view message) {
  const std::scoped_lock lock(state_->mutex);
  const std::string quoted = to_json(message);
  state_->logger.log(log_levels[static_cast<std::size_t>(level)], spdlog::string_view_t(quoted));
  if (!state_->metrics || level < state_->console.threshold || level == Level::error) return;
  state_->line.erase();
  tell(fmt::format("{}{}\n", level == Level::warning ? "dist: warning: " : "", message));
}

void Recorder::clear_progress_line() {
  const std::scoped_lock lock(state_->mutex);
  state_->line.erase();
}

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &utc));
  return text.data();
}

}  // namespace dist::record
