#include "launch/slurm_options.hpp"

#include "core/strings.hpp"
#include "core/units.hpp"

namespace dist::launch {
namespace {

using config::Kind;

// Also SLURM's own H:MM:SS and D-HH:MM:SS. Its shorter forms are refused, because people mean
// hours by the 1:30 that it reads as minutes.
std::optional<double> parse_time_limit(std::string_view text) {
  const std::vector<std::string> fields = split(text, ':');
  if (fields.size() != 3) return parse_duration(text);
  const std::string days_and_hours = replaced(fields[0], '-', "d");
  return parse_duration(days_and_hours + "h" + fields[1] + "m" + fields[2] + "s");
}

Kind<double> time_limit() {
  return {{R"(a duration such as "30m", "2h" or "1-12:00:00")", "TIME"},
          [](std::string_view text) {
            const std::optional<double> seconds = parse_time_limit(text);
            return seconds > 0.0 && seconds < 1e9 ? seconds : std::nullopt;
          },
          spell_duration};
}

// Sites speak of "2GB" and mean 2G, as sbatch does. A bare number is refused, because sbatch reads
// it as megabytes and every other size here as bytes.
Kind<std::int64_t> node_memory() {
  return {{R"(a size with a unit, such as "500M" or "64GiB")", "SIZE"},
          [](std::string_view text) -> std::optional<std::int64_t> {
            std::string size = lowercase(trimmed(text));
            if (size.ends_with("b") && !size.ends_with("ib")) size.pop_back();
            const std::optional<std::int64_t> bytes = parse_size(size);
            return bytes >= 1024 && !parse_real(size) ? bytes : std::nullopt;
          },
          spell_size};
}

// A line break would end the #SBATCH line and start a command.
Kind<std::string> line(const std::string& takes = "one line of text",
                       const std::string& start = "") {
  Kind<std::string> kind = config::text();
  kind.info.takes = takes;
  kind.parse = [start, parse = kind.parse](std::string_view text) {
    const bool fits = text.starts_with(start) && text.find_first_of("\r\n") == text.npos;
    return fits ? parse(text) : std::nullopt;
  };
  return kind;
}

void check_extra(const config::Schema& schema, const SlurmOptions& options,
                 const std::string& extra) {
  if (extra.find(" --") != std::string::npos) {
    schema.refuse("slurm.extra", "an item of slurm.extra holds several options",
                  "give each an item, or an --extra, of its own");
  }
  std::vector<std::string_view> own{
      "--ntasks", "-n", "--nodes", "-N", "--ntasks-per-node", "--cpus-per-task", "-c",
      "--array",  "-a", "--chdir", "-D", "--signal",          "--output",        "-o"};
  if (options.max_requeues > 0) own.emplace_back("--no-requeue");
  const std::string flag = extra.substr(0, extra.starts_with("--") ? extra.find_first_of("= ") : 2);
  if (std::ranges::count(own, flag) == 0) return;
  schema.refuse("slurm.extra", "slurm.extra may not set " + flag + ", which the script depends on",
                "use run.ranks, run.out, [sweep] or the keys of [slurm]");
}

}  // namespace

void declare(config::Schema& schema, SlurmOptions& options) {
  using config::count;
  schema.table("slurm", "What `dist slurm` asks of the cluster; other commands ignore it");
  schema
      .add("profile", options.profile, config::path(),
           "A site's file, whose [slurm] table fills in the keys not set here; by default "
           "$DIST_SLURM_PROFILE")
      .example(R"("site.toml")");
  schema.add("partition", options.partition, line(), "The partition").example(R"("compute")");
  schema.add("account", options.account, line(), "The account to charge").example(R"("project")");
  schema.add("qos", options.qos, line(), "The quality of service").example(R"("normal")");
  schema
      .add("time", options.time, time_limit(), "Time limit of each job; by default the partition's")
      .example(R"("30m")");
  schema
      .add("nodes", options.nodes, count(1),
           "Nodes to spread the ranks over; in a sweep, the most that a point takes")
      .example("2");
  schema.add("tasks_per_node", options.tasks_per_node, count(1), "Ranks on each node")
      .example("32");
  schema.add("cpus_per_task", options.cpus_per_task, count(1), "CPUs for each rank").example("1");
  schema.add("memory", options.memory, node_memory(), "Memory on each node").example(R"("4GiB")");
  schema.add("constraint", options.constraint, line(), "Features that the nodes must have")
      .example(R"("icelake")");
  schema.add("exclusive", options.exclusive, config::boolean(),
             "Share no node with another job, which timings need");
  schema.add("mail", options.mail, line(), "Who is told when a job ends or fails")
      .example(R"("me@example.org")");
  schema.add("modules", options.modules, line(), "Environment modules to load")
      .example(R"(["gcc", "openmpi"])");
  schema
      .add("setup", options.setup, config::text(),
           "Shell lines that run first, in the run folder, exactly as written")
      .example(R"(["export UCX_TLS=rc,sm"])");
  schema.add("launcher", options.launcher,
             config::choice<SlurmLauncher>(
                 {{"srun", SlurmLauncher::srun}, {"mpirun", SlurmLauncher::mpirun}}),
             "What starts the ranks");
  schema.add("mpi", options.mpi, line(), "srun's plug-in; `srun --mpi=list` shows them");
  schema
      .add("signal_before", options.signal_before, time_limit(),
           "How long before the time limit to checkpoint and requeue; by default a quarter of "
           "it, and 5m at most")
      .example(R"("5m")");
  schema.add("max_requeues", options.max_requeues, count(0), "How often a job may requeue itself");
  schema
      .add("max_parallel", options.max_parallel, count(1),
           "The most points of a sweep that run at once")
      .example("4");
  schema
      .add("extra", options.extra, line(R"(an sbatch option such as "--gres=tmp:10G")", "-"),
           "Further #SBATCH options")
      .example(R"(["--reservation=course"])");
  schema
      .add("executable", options.executable, line(),
           "The dist that the job runs; by default the one that writes the script")
      .example(R"("/opt/dist/bin/dist")");
}

void check(const config::Schema& schema, const SlurmOptions& options) {
  constexpr double longest_warning = 65535;  // sbatch's limit
  if (options.signal_before >= options.time.value_or(longest_warning) ||
      options.signal_before > longest_warning) {
    schema.refuse("slurm.signal_before",
                  "slurm.signal_before must be shorter than slurm.time, and than 18h",
                  "allow a minute more than a checkpoint takes");
  }
  if (options.executable.find('/') != std::string::npos && !options.executable.starts_with('/')) {
    schema.refuse("slurm.executable", "slurm.executable is relative, and the job runs elsewhere",
                  "give an absolute path, or a name that is on the job's PATH");
  }
  for (const std::string& extra : options.extra) check_extra(schema, options, extra);
}

}  // namespace dist::launch
