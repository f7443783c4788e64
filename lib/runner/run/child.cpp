#include "runner/run/child.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/machine.hpp"
#include "base/strings.hpp"
#include "parallel/collective/collective.hpp"
#include "runner/launch/signals.hpp"
#include "runner/record/claim.hpp"

namespace dist::run {
namespace {

using config::Words;

constexpr std::string_view plan_format = "dist plan 2";

// Words with a NUL after each, as paths and a program's arguments are bytes, which JSON cannot
// hold.
std::string encode(const config::Experiment& experiment, const Invocation& how) {
  std::string text;
  const auto put = [&](const auto&... fields) {
    ((text += fmt::format("{}{}", fields, '\0')), ...);
  };
  const auto put_list = [&](const Words& words) {
    put(words.size());
    for (const std::string& word : words) put(word);
  };
  const auto put_setting = [&](const config::Setting& setting) {
    put(setting.is_list, setting.where);
    put_list(setting.words);
  };
  put(plan_format, how.resume, how.json, static_cast<int>(how.verbosity));
  put_list(how.command_line);
  put(experiment.axes.size());
  for (const config::Axis& axis : experiment.axes) {
    put(axis.key, axis.values.size());
    std::ranges::for_each(axis.values, put_setting);
  }
  for (const auto& [key, setting] : experiment.settings) {
    put(key);
    put_setting(setting);
  }
  return text;
}

Received decode(const std::string& text, Invocation how) {
  const Words fields = split(text, '\0');
  std::size_t next = 1;
  const auto take = [&] { return fields.at(next++); };
  const auto take_list = [&] {
    Words words(std::stoul(take()));
    for (std::string& word : words) word = take();
    return words;
  };
  const auto take_setting = [&](config::Setting& setting) {
    setting.is_list = take() == "true";
    setting.where = take();
    setting.words = take_list();
  };
  how.resume = take() == "true";
  how.json = take() == "true";
  how.verbosity = static_cast<record::Level>(std::stoi(take()));
  how.command_line = take_list();
  config::Experiment experiment;
  experiment.axes.resize(std::stoul(take()));
  for (config::Axis& axis : experiment.axes) {
    axis.key = take();
    axis.values.resize(std::stoul(take()));
    std::ranges::for_each(axis.values, take_setting);
  }
  while (next + 1 < fields.size()) take_setting(experiment.settings[take()]);
  return {std::move(experiment), std::move(how)};
}

class PlanFile {
 public:
  PlanFile(const std::string& folder, const std::string& text)
      : path_(record::path_in(folder, fmt::format(".plan-{}-{}", host_name(), getpid()))) {
    record::make_folder(folder);
    OutputFile(path_).write(text);
  }
  PlanFile(const PlanFile&) = delete;
  PlanFile& operator=(const PlanFile&) = delete;
  ~PlanFile() { std::remove(path_.c_str()); }

  const std::string& path() const { return path_; }
  bool was_received() const { return !is_file(path_); }

 private:
  std::string path_;
};

std::string death_by_signal(std::string_view victim, int signal) {
  return fmt::format(
      "{} was killed by signal {} ({}){}", victim, signal, strsignal(signal),
      signal == SIGKILL
          ? "\n  fix: if nobody did that, memory ran out. --resume goes on from the last checkpoint"
          : "");
}

// Ranks that got as far as the plan have told the user of their own failure.
Ending ending_without_summary(const RunPlan& plan, const std::string& folder,
                              const launch::Ended& ended, bool has_started) {
  if (launch::stop_requested() && (!has_started || ended.exit_code != 1))
    return {ExitStatus::interrupted, "", how_to_resume(plan.type.name, folder)};
  Ending ending{ExitStatus::failed};
  if (ended.signal != 0) {
    ending.message = death_by_signal(plan.needs_mpi() ? "mpirun" : "the run", ended.signal);
  } else if (const int signal = launch::signal_of_rank(ended.exit_code); signal != 0) {
    ending.message = death_by_signal("a rank", signal);
  } else if (!has_started) {
    ending.message = fmt::format(
        "mpirun ended with status {}, and the run did not start\n"
        "  fix: `dist doctor` checks the launcher",
        ended.exit_code);
  } else if (ended.exit_code != 1) {
    ending.message = fmt::format("the ranks ended with status {}", ended.exit_code);
  }
  return ending;
}

}  // namespace

Ending run_in_child(const RunPlan& plan) {
  const std::string& folder = plan.folder();
  const record::Value earlier_summary = read_summary(folder);
  const PlanFile file(folder, encode({.settings = plan.settings}, plan.invocation));
  const Words words{launch::own_program(), plan.type.name, "--plan", file.path()};
  const auto listening = [&] { return record::FolderLock::is_held(folder); };
  const launch::Ended ended = plan.needs_mpi()
                                  ? launch::run_mpirun(plan.options().ranks, words, listening)
                                  : launch::run_supervised(words);
  if (ended.exit_code == static_cast<int>(ExitStatus::bad_input) && ended.output.empty())
    return {ExitStatus::bad_input};

  // A summary from the ranks beats mpirun's status, which a late signal can spoil.
  const record::Value summary = read_summary(folder);
  if (!summary.is_null() && file.was_received() &&
      (summary != earlier_summary || summary["exit_status"] == ended.exit_code)) {
    return {record::exit_status_of(summary), ended.output,
            ended.output.empty() ? "" : summary["reason"].text()};
  }
  Ending ending = ending_without_summary(plan, folder, ended, file.was_received());
  if (summary.is_null()) {
    record_failure(
        folder, ending.status,
        ending.message.empty() ? "a rank failed, and said why on standard error" : ending.message);
  }
  return ending;
}

Ending run_sweep_in_child(const Plan& plan) {
  const std::string folder = plan.choose_folder(true);
  const RunPlan first = plan.run_at(0, folder);
  config::Experiment experiment = plan.experiment;
  experiment.settings["run.out"] = {{folder}};
  const PlanFile file(folder, encode(experiment, plan.invocation));
  const launch::Ended ended = launch::run_mpirun(
      first.options().ranks, {launch::own_program(), plan.type.name, "--plan", file.path()},
      [&] { return record::FolderLock::is_held(folder); });
  const ExitStatus status = record::exit_status_from(ended.exit_code);
  if (ended.output.empty() && status != ExitStatus::bad_input)
    return ending_without_summary(first, folder, ended, file.was_received());
  return {status, ended.output,
          status == ExitStatus::interrupted ? how_to_resume(plan.type.name, folder) : ""};
}

Received receive_plan(Comm& comm, const std::string& file,
                      const std::optional<launch::Launcher>& launcher) {
  std::string text;
  on_first_rank(comm, [&] {
    text = read_file(file);
    if (!text.starts_with(std::string(plan_format) + '\0'))
      throw InputError(file, "is not a plan of this dist", "only dist itself passes --plan");
    std::remove(file.c_str());
  });
  broadcast_resizing(comm, text);
  return agree_naming_rank(
      comm, [&] { return decode(text, {.launcher = launcher, .has_parent = true}); });
}

}  // namespace dist::run
