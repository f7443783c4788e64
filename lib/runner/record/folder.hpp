#pragma once

// The layout of run and sweep folders, and how to read them.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "runner/record/value.hpp"

namespace dist::record {

inline constexpr int folder_format = 1;

inline constexpr std::string_view config_file = "config.toml";
inline constexpr std::string_view manifest_file = "manifest.json";
inline constexpr std::string_view metrics_file = "metrics.jsonl";
inline constexpr std::string_view progress_file = "progress.json";
inline constexpr std::string_view checkpoint_file = "checkpoint.bin";
inline constexpr std::string_view summary_file = "summary.json";
inline constexpr std::string_view submission_file = "slurm.json";
inline constexpr std::string_view sweep_file = "sweep.json";
inline constexpr std::string_view sweep_table_file = "sweep.csv";

inline std::string path_in(std::string_view folder, std::string_view name) {
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(name);
}

// Throws an InputError that names both formats if `found` is newer than `newest`.
void require_format(std::int64_t found, int newest, std::string_view path);
// A JSON object with a `format` that is known; null if there is no such file.
Value read_stored_json(const std::string& path, int newest_format = folder_format);
void write_json(const std::string& path, const Value& value);

struct RunFolder {
  std::string path;
  // Has `job`, `name`, `ranks`, `transport`, `hosts`, and `settings`: every key, as
  // "solver.method".
  Value manifest;
  Value summary;  // null while the run has not ended
};

bool is_run_folder(const std::string& path);
// Throws an InputError if `path` holds no run, or one of a newer format.
RunFolder read_run(const std::string& path);
// Calls `visit` with each line of the metrics, except a last one that a crash cut short.
void for_each_event(const std::string& folder, const std::function<void(const Value&)>& visit);

// `phase`, `text` and `seconds` of a run that has not ended; null if it has not said yet.
Value read_progress(const std::string& folder);

// The figures of a result that the user has named: a model's properties, or a program's metrics.
// A point of a curve is named "up T=10". Beyond `most_points` in all, a curve gives only its last.
std::vector<std::pair<std::string, Value>> named_figures(const Value& result,
                                                         std::size_t most_points = 256);

// "ok", "not-converged", "interrupted" or "failed".
std::string_view status_name(ExitStatus status);
ExitStatus exit_status_of(const Value& summary);
// Any code that dist does not use is a failure.
ExitStatus exit_status_from(std::int64_t code);

struct SweepPoint {
  std::string folder;  // its name inside the sweep's folder; absent until the point starts
  Value values;        // of the swept keys
  int repeat = 1;      // from 1
};

struct SweepFolder {
  std::string path;
  std::string job;
  std::string name;
  std::vector<std::string> keys;  // those that are swept, as "run.ranks"
  Value settings;                 // those that are not
  std::vector<SweepPoint> points;
};

bool is_sweep_folder(const std::string& path);
SweepFolder read_sweep(const std::string& path);
void write_sweep(const SweepFolder& sweep);

}  // namespace dist::record
