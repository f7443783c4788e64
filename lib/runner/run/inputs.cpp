#include "runner/run/inputs.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "runner/record/claim.hpp"
#include "runner/run/summary.hpp"

namespace dist::run {
namespace {

using record::Value;
using Role = JobFile::Role;

// A file that changed under this many runs is beyond suspicion.
constexpr int enough_writers = 3;

// What other runs say of one file.
struct FileHistory {
  const JobFile* file = nullptr;
  Value now;            // its fingerprint; null if it is absent
  Value first;          // its checksum when some run began
  std::string witness;  // the folder of that run
  bool is_input = false;
  bool is_output = false;
  bool is_on_trial = false;
  int writers = 0;

  bool is_settled() const { return is_input || is_output; }
};

std::map<std::string, const Value*> by_path(const Value& list) {
  std::map<std::string, const Value*> entries;
  for (const Value& entry : list.items()) entries.emplace(entry["path"].text(), &entry);
  return entries;
}

void learn_from(const record::RunFolder& run, std::vector<FileHistory>& histories) {
  const auto inputs = by_path(run.manifest["inputs"]);
  const auto outputs = by_path(run.manifest["outputs"]);
  for (FileHistory& history : histories) {
    if (history.is_settled()) continue;
    const JobFile& file = *history.file;
    const auto note = [&](const Value& entry) {
      if (!history.first.is_null() && !history.is_input) return;
      history.first = entry["checksum"];
      history.witness = run.path;
    };
    if (const auto input = inputs.find(file.path); input != inputs.end()) {
      // A program that was cut short, or is still running, may not have come to its writing.
      history.is_input = file.role == Role::input || has_finished(run);
      history.is_on_trial |= run.summary.is_null() && record::FolderLock::is_held(run.path);
      note(*input->second);
    } else if (file.role == Role::input_or_output) {
      const auto output = outputs.find(outputs.contains(file.path) ? file.path : file.stem);
      if (output == outputs.end()) continue;
      const Value& entry = *output->second;
      history.is_input = entry["edited"].boolean();
      history.is_on_trial = true;
      history.writers += has_finished(run) ? 1 : 0;
      history.is_output = entry["checksum"].is_null() || history.writers >= enough_writers;
      note(entry);
    }
  }
}

void learn_from_sweep(const std::string& folder, std::vector<FileHistory>& histories) {
  const std::string sweep = std::filesystem::path(folder).parent_path();
  if (!record::is_sweep_folder(sweep)) return;
  for (const record::SweepPoint& point : record::read_sweep(sweep).points) {
    if (std::ranges::all_of(histories, &FileHistory::is_settled)) return;
    const std::string path = record::path_in(sweep, point.folder);
    if (path == folder) continue;
    try {
      const record::RunFolder run = record::read_run(path);
      if (!never_started(run)) learn_from(run, histories);
    } catch (const InputError&) {
      continue;  // it has not begun, or its program has written a manifest.json of its own
    }
  }
}

}  // namespace

RunFiles sort_files(const std::vector<JobFile>& files, const Value& fingerprints,
                    const std::string& folder, const record::RunFolder& earlier) {
  const auto found = by_path(fingerprints);
  std::vector<FileHistory> histories;
  for (const JobFile& file : files) {
    if (file.role != Role::installed)
      histories.push_back({&file, found.contains(file.path) ? *found.at(file.path) : Value()});
  }
  learn_from(earlier, histories);
  learn_from_sweep(folder, histories);

  RunFiles sorted;
  for (const FileHistory& history : histories) {
    const std::string& path = history.file->path;
    if (history.is_output || (history.now.is_null() && history.first.is_null())) {
      sorted.outputs.push(Value::object({{"path", path}}));
    } else if (!history.first.is_null() && history.first != history.now["checksum"]) {
      if (history.is_input || !history.is_on_trial) refuse_changed_input(path, history.witness);
      sorted.outputs.push(Value::object({{"path", path}, {"checksum", history.first}}));
    }
  }
  const auto outputs = by_path(sorted.outputs);
  for (const Value& input : fingerprints.items()) {
    if (!outputs.contains(input["path"].text())) sorted.inputs.push(input);
  }
  return sorted;
}

void refuse_changed_input(const std::string& path, const std::string& folder) {
  throw InputError(path, fmt::format("the input has changed since the run in {} began", folder),
                   "put the old input back, or start a new run with another --out");
}

FileStamp stamp_of(const std::string& path) {
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0) return {};
  return {static_cast<std::int64_t>(facts.st_ino), facts.st_size, facts.st_ctim.tv_sec,
          facts.st_ctim.tv_nsec};
}

OutputWatch::OutputWatch(const std::vector<JobFile>& files, Context& context) : context_(context) {
  for (const JobFile& file : files) {
    if (file.role == Role::input_or_output) untouched_[file.path] = stamp_of(file.path);
  }
}

bool OutputWatch::look() {
  if (std::erase_if(untouched_,
                    [](const auto& file) { return stamp_of(file.first) != file.second; }) == 0)
    return false;
  Value& manifest = context_.manifest();
  RunFiles files{.outputs = manifest["outputs"].items()};
  for (const Value& input : manifest["inputs"].items()) {
    const std::string& path = input["path"].text();
    if (!input["may_be_output"].boolean() || untouched_.contains(path)) {
      files.inputs.push(input);
      continue;
    }
    files.outputs.push(Value::object({{"path", path}, {"checksum", input["checksum"]}}));
    context_.warn(path + " changed while the program ran, so it is taken for an output");
  }
  const bool has_changed = files.inputs != manifest["inputs"];
  if (has_changed) manifest.set("inputs", files.inputs).set("outputs", files.outputs);
  return has_changed;
}

void OutputWatch::forget_absent() {
  std::vector<Value> outputs = context_.manifest()["outputs"].items();
  std::erase_if(outputs, [](const Value& output) {
    return output["checksum"].is_null() && !is_file(output["path"].text());
  });
  context_.manifest().set("outputs", outputs);
}

std::string OutputWatch::find_edit() {
  std::vector<Value> outputs = context_.manifest()["outputs"].items();
  for (Value& output : outputs) {
    const std::string path = output["path"].text();
    if (output["checksum"].is_null() || !untouched_.contains(path)) continue;
    output.set("edited", true);
    context_.manifest().set("outputs", outputs);
    return fmt::format(
        "{}: the input has changed since an earlier run began, and this one has used it\n  fix: "
        "put "
        "the old input back, and --resume. If it is an output, remove it and start a new run",
        path);
  }
  return "";
}

}  // namespace dist::run
