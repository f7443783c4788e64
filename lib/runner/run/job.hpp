#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/config/experiment.hpp"
#include "parallel/comm/mpi.hpp"
#include "runner/run/context.hpp"

namespace dist::run {

// How a run ended. Every rank returns the same status; the rest is read on rank 0 only.
struct Outcome {
  ExitStatus status = ExitStatus::done;
  record::Value result = record::Value::object();  // summary.json's `result`
  std::string text;    // for standard output: a few whole lines that a person wants to read
  std::string reason;  // for standard error, if not converged or failed: the cause and a remedy
  record::Value peak_memory;  // of a job that starts its own ranks, in bytes
};

// A file that a job lists for the manifest by itself.
struct JobFile {
  enum class Role {
    input,
    installed,        // a program on the PATH, of which each node may have its own
    folder,           // the files that it holds are listed too, and are all that it may hold
    input_or_output,  // it need not exist; see run/inputs.hpp
  };
  std::string key;
  std::string path;
  std::string name;  // what the program knows it by, and --resume too; if empty, its place counts
  Role role = Role::input;
  std::string stem;  // what `path` would be, were there no such file
};

// A job holds its options as members. One object serves all ranks of a process, hence the consts.
class Job {
 public:
  virtual ~Job() = default;

  // Binds the job's tables to its members. `name`, [run], [sweep] and [slurm] are already there.
  virtual void declare(config::Schema& schema) = 0;

  // Called once the members are set, for every point of a sweep before the first one runs. Refuses
  // keys that do not go together, through schema.refuse, and may fill in defaults. Reads no data.
  virtual void check(const config::Schema& /*schema*/, const RunOptions& /*run*/) {}

  // Files for the manifest, beyond those that keys of the kind input_path() put there.
  virtual std::vector<JobFile> further_inputs() const { return {}; }

  // For --dry-run: checks the inputs, writes nothing, and says in whole lines what would be done.
  // Unless a launcher is around it, `comm` has one rank; run.ranks is how many the run would have.
  virtual std::string plan(Comm& comm, const RunOptions& run) const = 0;

  // Collective. Wrap a step that can fail on some ranks only in agree(); any other exception
  // aborts the group. After saving the checkpoint that a stop demands, return `interrupted`.
  virtual Outcome run(Comm& comm, Context& context) const = 0;
};

struct Example {
  std::string command;  // whole, from "dist"
  std::string effect;
};

// A file that may be named without its flag.
struct JobInput {
  std::string flag;  // without the dashes
  std::string what;  // "a model"
};

struct JobType {
  std::string name;     // "vi-solve"
  std::string summary;  // a phrase with no full stop
  std::vector<Example> examples;
  std::function<std::unique_ptr<Job>()> make;
  Threading threading = Threading::single;
  bool is_benchmark = false;  // run.ranks defaults to all cores, and to at least 2
  // It runs in one process, and starts run.ranks processes of another program.
  bool starts_own_ranks = false;
  std::string best_by;  // a field of the result; a sweep names the point where it is least
  std::vector<std::string> answers;  // fields of the result, which a sweep shows for each point
  std::vector<JobInput> inputs;      // in their order, in place of an experiment file
  // Called once the flags are laid over the file, for values that stand for several.
  std::function<void(config::Experiment&)> add_sweeps;
  // A sweep over nothing but `path_keys`, with `path_switch` set, is a path: its points run in the
  // same processes, and hand on Context::kept().
  std::vector<std::string> path_keys;
  std::string path_switch;
};

}  // namespace dist::run
