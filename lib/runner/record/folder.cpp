#include "runner/record/folder.hpp"

#include <fmt/core.h>

#include <fstream>

#include "base/files.hpp"

namespace dist::record {

void require_format(std::int64_t found, int newest, std::string_view path) {
  if (found < 1) throw InputError(path, "has no format number, so dist did not write it", "");
  if (found <= newest) return;
  throw InputError(
      path,
      fmt::format("is in format {}, which is newer than format {} that this dist reads", found,
                  newest),
      "use the version of dist that wrote it, or a later one");
}

Value read_stored_json(const std::string& path, int newest_format) {
  if (!is_file(path)) return {};
  Value value = parse_json(read_file(path), path);
  require_format(value["format"].integer(), newest_format, path);
  return value;
}

void write_json(const std::string& path, const Value& value) {
  write_if_changed(path, to_indented_json(value) + "\n");
}

bool is_run_folder(const std::string& path) { return is_file(path_in(path, manifest_file)); }

RunFolder read_run(const std::string& path) {
  if (!is_run_folder(path)) {
    throw InputError(path, is_folder(path) ? "holds no run" : "is not a folder",
                     "name the folder that a job printed when it ended");
  }
  return {path, read_stored_json(path_in(path, manifest_file)),
          read_stored_json(path_in(path, summary_file))};
}

void for_each_event(const std::string& folder, const std::function<void(const Value&)>& visit) {
  const std::string path = path_in(folder, metrics_file);
  std::ifstream file(path);
  std::string line;
  for (std::int64_t number = 1; std::getline(file, line) && !file.eof(); ++number) {
    if (!line.empty()) visit(parse_json(line, fmt::format("{}:{}", path, number)));
  }
}

Value read_progress(const std::string& folder) {
  try {
    return read_stored_json(path_in(folder, progress_file));
  } catch (const InputError&) {
    return {};  // it goes when the run ends, and a power cut may leave it empty
  }
}

std::vector<std::pair<std::string, Value>> named_figures(const Value& result,
                                                         std::size_t most_points) {
  std::vector<std::pair<std::string, Value>> figures;
  const std::vector<Value>& entries = result["properties"].items();
  for (std::size_t k = 0; k < entries.size(); ++k) {
    const Value& constants = entries[k]["constants"];
    const bool goes_on = !constants.is_null() && k + 1 < entries.size() &&
                         entries[k + 1]["name"] == entries[k]["name"];
    if (goes_on && entries.size() > most_points) continue;
    std::string name = to_plain_text(entries[k]["name"]);
    for (const std::string& key : constants.keys())
      name += fmt::format(" {}={}", key, to_plain_text(constants[key]));
    figures.emplace_back(std::move(name), !entries[k]["infeasible"].is_null() ? Value("infeasible")
                                          : !entries[k]["pareto"].is_null()   ? Value("front")
                                                                            : entries[k]["value"]);
  }
  for (const std::string& name : result["metrics"].keys())
    figures.emplace_back(name, result["metrics"][name]);
  return figures;
}

std::string_view status_name(ExitStatus status) {
  switch (status) {
    case ExitStatus::done: return "ok";
    case ExitStatus::not_converged: return "not-converged";
    case ExitStatus::interrupted: return "interrupted";
    case ExitStatus::failed:
    case ExitStatus::bad_input: break;
  }
  return "failed";
}

ExitStatus exit_status_of(const Value& summary) {
  return exit_status_from(summary["exit_status"].integer(-1));
}

ExitStatus exit_status_from(std::int64_t code) {
  for (const auto status : {ExitStatus::done, ExitStatus::bad_input, ExitStatus::not_converged,
                            ExitStatus::interrupted}) {
    if (code == static_cast<int>(status)) return status;
  }
  return ExitStatus::failed;
}

bool is_sweep_folder(const std::string& path) { return is_file(path_in(path, sweep_file)); }

SweepFolder read_sweep(const std::string& path) {
  const Value stored = read_stored_json(path_in(path, sweep_file));
  if (stored.is_null()) throw InputError(path, "holds no sweep", "");
  SweepFolder sweep{path, stored["job"].text(), stored["name"].text(), {}, stored["settings"]};
  for (const Value& key : stored["keys"].items()) sweep.keys.push_back(key.text());
  for (const Value& point : stored["points"].items()) {
    sweep.points.push_back(
        {point["folder"].text(), point["values"], static_cast<int>(point["repeat"].integer(1))});
  }
  return sweep;
}

void write_sweep(const SweepFolder& sweep) {
  Value points = Value::list();
  for (const SweepPoint& point : sweep.points) {
    points.push(Value::object(
        {{"folder", point.folder}, {"values", point.values}, {"repeat", point.repeat}}));
  }
  write_json(path_in(sweep.path, sweep_file), Value::object({{"format", folder_format},
                                                             {"job", sweep.job},
                                                             {"name", sweep.name},
                                                             {"keys", sweep.keys},
                                                             {"settings", sweep.settings},
                                                             {"points", points}}));
}

}  // namespace dist::record
