#include "base/machine.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <vector>

#include "base/error.hpp"
#include "base/processors.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"

namespace dist {
namespace {

constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

// The word after `label` in one of the kernel's files, or its first word; empty if there is none.
std::string word_in(const std::string& path, std::string_view label = {}) {
  std::ifstream file(path);
  std::string word;
  while (!label.empty() && file >> word && word != label) {
  }
  return file >> word ? word : "";
}

std::optional<std::int64_t> number_in(const std::string& path, std::string_view label = {}) {
  return parse_count(word_in(path, label));
}

// The folders of this process's cgroup and of its ancestors, whose limits all hold.
std::vector<std::string> cgroup_folders(const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(split(fields[1], ','), controller) == 0) continue;
    std::string folder = "/sys/fs/cgroup/" + fields[1];
    folders.push_back(folder + "/");
    for (const std::string& name : split(joined({fields.begin() + 2, fields.end()}, ":"), '/')) {
      if (name.empty()) continue;
      folder += "/" + name;
      folders.push_back(folder + "/");
    }
  }
  return folders;
}

std::int64_t cgroup_cores() {
  std::int64_t cores = unlimited;
  for (const std::string& folder : cgroup_folders("cpu")) {
    auto quota = number_in(folder + "cpu.max");
    auto period = number_in(folder + "cpu.max", word_in(folder + "cpu.max"));
    if (!quota) {
      quota = number_in(folder + "cpu.cfs_quota_us");
      period = number_in(folder + "cpu.cfs_period_us");
    }
    if (quota > 0 && period > 0) cores = std::min(cores, (*quota + *period - 1) / *period);
  }
  return cores;
}

std::int64_t cgroup_memory() {
  struct Names {
    const char* limit;
    const char* usage;
    std::string prefix;
  };
  std::int64_t room = unlimited;
  for (const std::string& folder : cgroup_folders("memory")) {
    for (const Names& names : {Names{"memory.max", "memory.current", ""},
                               Names{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}}) {
      const auto limit = number_in(folder + names.limit);
      if (!limit) continue;
      // Cached file pages count as used, but the kernel gives them up on demand.
      std::int64_t used = number_in(folder + names.usage).value_or(0);
      for (const char* cache : {"inactive_file", "active_file"}) {
        used -= number_in(folder + "memory.stat", names.prefix + cache).value_or(0);
      }
      room = std::min(room, *limit - std::max<std::int64_t>(used, 0));
    }
  }
  return room;
}

// ZFS shrinks its cache on demand, down to c_min, but MemAvailable counts it as used.
std::int64_t zfs_cache_to_spare() {
  std::ifstream file("/proc/spl/kstat/zfs/arcstats");
  std::map<std::string, std::int64_t> bytes;
  for (std::string line; std::getline(file, line);) {
    std::string name;
    std::string type;
    std::int64_t value = 0;
    if (std::istringstream(line) >> name >> type >> value) bytes[name] = value;
  }
  return std::max<std::int64_t>(0, bytes["size"] - bytes["c_min"]);
}

std::int64_t address_space_left() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur >= unlimited) return unlimited;
  return static_cast<std::int64_t>(limit.rlim_cur) -
         number_in("/proc/self/status", "VmSize:").value_or(0) * 1024;
}

std::vector<int> one_cpu_of_each_core(const cpu_set_t& allowed) {
  std::vector<int> cpus;
  std::set<int> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) && cores.insert(core_of(cpu)).second) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace

cpu_set_t own_processors() {
  cpu_set_t mine{};
  sched_getaffinity(0, sizeof mine, &mine);
  return mine;
}

// hwloc takes 5 ms to say the same, which every run and every rank would pay at its start.
int core_of(int processor) {
  int first = processor;
  std::ifstream(
      fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", processor)) >>
      first;
  return first;
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

int physical_cores() {
  const std::int64_t cores = std::ssize(one_cpu_of_each_core(own_processors()));
  return static_cast<int>(std::clamp<std::int64_t>(cores, 1, cgroup_cores()));
}

void start_on_core(int index) {
  const cpu_set_t allowed = own_processors();
  const std::vector<int> cpus = one_cpu_of_each_core(allowed);
  if (cpus.empty()) return;
  cpu_set_t one{};
  CPU_SET(cpus[index % cpus.size()], &one);
  sched_setaffinity(0, sizeof one, &one);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

std::int64_t available_memory(int sharers) {
  const auto free_kib = number_in("/proc/meminfo", "MemAvailable:");
  const std::int64_t shared =
      std::min(free_kib ? *free_kib * 1024 + zfs_cache_to_spare() : unlimited, cgroup_memory());
  return std::max<std::int64_t>(0, std::min(shared / sharers, address_space_left()));
}

// Not getrusage, whose figure starts from that of the process that started this one.
std::int64_t peak_memory() { return number_in("/proc/self/status", "VmHWM:").value_or(0) * 1024; }

void require_memory(double bytes, std::string_view what, int sharers, std::string_view remedy) {
  const std::int64_t available = available_memory(sharers);
  if (bytes <= static_cast<double>(available)) return;
  const std::string needed =
      bytes < 0x1p60 ? "about " + format_size(std::llround(bytes)) : std::string("over 1 EiB");
  throw InputError(
      "",
      fmt::format("{} needs {} of memory{}, and {} has {} free{}", what, needed,
                  sharers > 1 ? " a rank" : "", host_name(), format_size(available),
                  sharers > 1 ? fmt::format(" for each of its {} ranks", sharers) : ""),
      remedy);
}

void unlink_shared_memory(int process_id, const std::string& prefix) {
  std::ifstream maps(fmt::format("/proc/{}/maps", process_id));
  const std::string start = " /dev/shm/" + prefix;
  for (std::string line; std::getline(maps, line);) {
    const std::size_t path = line.find(start);
    if (path != line.npos && line.find(" rw-s ") != line.npos) unlink(line.c_str() + path + 1);
  }
}

}  // namespace dist
