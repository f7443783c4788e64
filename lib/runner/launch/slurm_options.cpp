#include "runner/launch/slurm_options.hpp"

#include "base/strings.hpp"
#include "base/units.hpp"
#include "parallel/comm/mpi.hpp"

namespace dist::launch {
namespace {

using config::Kind;

// Also SLURM's own forms with days or with two colons. Its shorter ones are refused, because
// people mean hours by the 1:30 that it reads as minutes.
std::optional<double> parse_time_limit(std::string_view text) {
  if (const auto seconds = parse_duration(text)) return seconds;
  const bool is_unambiguous = text.find('-') != text.npos || std::ranges::count(text, ':') == 2;
  return is_unambiguous ? parse_sbatch_time(text) : std::nullopt;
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
  return {{R"(a size with a unit, such as "500M" or "64GiB", or 0 for the whole node)", "SIZE"},
          [](std::string_view text) -> std::optional<std::int64_t> {
            std::string size = lowercase(trimmed(text));
            if (size.ends_with("b") && !size.ends_with("ib")) size.pop_back();
            const std::optional<std::int64_t> bytes = parse_size(size);
            return bytes == 0 || (bytes >= 1024 && !parse_real(size)) ? bytes : std::nullopt;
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
  schema
      .add("cpus_per_task", options.cpus_per_task, count(1),
           "CPUs for each rank; under `dist exec`, also the default of OMP_NUM_THREADS")
      .example("1");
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
  schema
      .add("mpi", options.mpi, line(),
           "srun's plug-in, one of `srun --mpi=list`; by default pmix for Open MPI, and pmi2 for "
           "other libraries")
      .example(R"("pmix")");
  schema
      .add("signal_before", options.signal_before, time_limit(),
           "How long before the time limit to checkpoint and requeue; by default a quarter of "
           "it, and 5m at most. SLURM may signal up to 60 s earlier")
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

std::string usual_mpi_plugin() { return library_is_open_mpi() ? "pmix" : "pmi2"; }

std::optional<double> parse_sbatch_time(std::string_view text) {
  const std::vector<std::string> fields = split(replaced(text, '-', ":"), ':');
  const std::size_t dash = text.find('-');
  const bool has_days = dash != text.npos && dash == text.rfind('-') && dash < text.find(':');
  const std::string_view units = has_days ? "dhms" : fields.size() == 3 ? "hms" : "ms";
  if ((dash != text.npos && !has_days) || fields.size() > units.size()) return {};
  std::string duration;
  for (std::size_t i = 0; i < fields.size(); ++i) duration += fields[i] + units[i];
  return parse_duration(duration);
}

}  // namespace dist::launch
