#include "runner/run/inputs.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "runner/launch/signals.hpp"
#include "runner/record/claim.hpp"
#include "runner/record/shared_checksum.hpp"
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
  Value first;          // its checksum, or a folder's names, when some run began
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
  const auto folders = by_path(run.manifest["input_folders"]);
  for (FileHistory& history : histories) {
    if (history.is_settled()) continue;
    const JobFile& file = *history.file;
    const auto note = [&](const Value& entry) {
      if (!history.first.is_null() && !history.is_input) return;
      history.first = entry[file.role == Role::folder ? "names" : "checksum"];
      history.witness = run.path;
    };
    if (file.role == Role::folder) {
      history.is_input = folders.contains(file.path);
      if (history.is_input) note(*folders.at(file.path));
    } else if (const auto input = inputs.find(file.path); input != inputs.end()) {
      // A program that was cut short, or is still running, may not have come to its writing.
      history.is_input =
          file.role == Role::input || (has_finished(run) && !(*input->second)["touched"].boolean());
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

using Names = std::set<std::string>;

std::map<std::string, Names> names_by_folder(const std::vector<JobFile>& files) {
  std::map<std::string, Names> names;
  for (const JobFile& file : files) {
    const std::filesystem::path path = file.path;
    if (file.role != Role::input_or_output) names[path.parent_path()].insert(path.filename());
  }
  return names;
}

void require_same_names(const FileHistory& folder, Names odd) {
  if (folder.first.is_null()) return;
  for (const Value& name : folder.first.items()) {
    if (odd.erase(name.text()) == 0) odd.insert(name.text());
  }
  if (!odd.empty())
    refuse_changed_input(record::path_in(folder.file->path, *odd.begin()), folder.witness);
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
  std::map<std::string, Names> listed = names_by_folder(files);
  for (const FileHistory& history : histories) {
    const std::string& path = history.file->path;
    if (history.file->role == Role::folder) {
      const Names& names = listed[path];
      require_same_names(history, names);
      sorted.folders.push(
          Value::object({{"path", path}, {"names", std::vector(names.begin(), names.end())}}));
    } else if (history.is_output || (history.now.is_null() && history.first.is_null())) {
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
  const auto ns = [](const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  return {static_cast<std::int64_t>(facts.st_ino), facts.st_size, ns(facts.st_mtim),
          ns(facts.st_ctim)};
}

std::string checksum_of_start(const std::string& path, std::int64_t bytes) {
  if (!is_file(path)) return "";
  const InputFile file(path);
  if (file.size() < bytes) return "";
  record::StreamChecksum sum;
  for (std::int64_t at = 0; at < bytes; at += record::piece_size)
    sum.add(bytes_of(file.read_at(at, std::min(record::piece_size, bytes - at))));
  return fmt::format("{:016x}", sum.value());
}

OutputWatch::OutputWatch(const std::vector<JobFile>& files, Context& context)
    : context_(context), at_start_{context.manifest()["inputs"], context.manifest()["outputs"]} {
  for (const JobFile& file : files) {
    if (file.role == Role::input_or_output) stamps_[file.path] = stamp_of(file.path);
  }
}

bool OutputWatch::look() {
  const std::size_t known = written_.size();
  for (const auto& [path, stamp] : stamps_) {
    if (!written_.contains(path) && stamp_of(path).shows_write_since(stamp)) written_.insert(path);
  }
  if (written_.size() == known) return false;
  const Value inputs = context_.manifest()["inputs"];
  take_for_outputs(written_);
  return inputs != context_.manifest()["inputs"];
}

void OutputWatch::finish() {
  look();
  std::set<std::string> changed;
  for (const Value& input : at_start_.inputs.items()) {
    const std::string& path = input["path"].text();
    if (!input["may_be_output"].boolean() || !stamps_.contains(path)) continue;
    const FileStamp now = stamp_of(path);
    if (now == stamps_.at(path)) continue;
    const bool is_as_it_was = launch::stop_requested() ? !written_.contains(path)
                                                       : now.bytes == input["bytes"].integer() &&
                                                             checksum_of_start(path, now.bytes) ==
                                                                 input["checksum"].text();
    if (is_as_it_was) continue;
    changed.insert(path);
    written_.insert(path);
    context_.warn(path + " changed while the program ran, so it is taken for an output");
  }
  take_for_outputs(changed);
}

void OutputWatch::take_for_outputs(const std::set<std::string>& paths) {
  RunFiles files{.outputs = at_start_.outputs.items()};
  for (Value input : at_start_.inputs.items()) {
    const std::string path = input["path"].text();
    if (written_.contains(path)) input.set("touched", true);
    if (paths.contains(path))
      files.outputs.push(Value::object({{"path", path}, {"checksum", input["checksum"]}}));
    else
      files.inputs.push(input);
  }
  context_.manifest().set("inputs", files.inputs).set("outputs", files.outputs);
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
    if (output["checksum"].is_null() || written_.contains(path)) continue;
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
