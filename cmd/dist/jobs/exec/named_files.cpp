#include "jobs/exec/named_files.hpp"

#include <climits>
#include <filesystem>
#include <ranges>

#include "base/strings.hpp"

namespace dist::jobs {

std::vector<run::JobFile> files_named_in(std::string_view marked, const std::string& here,
                                         const std::string& key) {
  constexpr std::string_view separators = " \t\r,;:=|&<>()[]{}'\"`#";
  std::vector<run::JobFile> files;
  const std::vector<std::string> parts = split(marked, here_mark);
  for (std::string_view tail : parts | std::views::drop(1)) {
    if (tail.starts_with("'/") || tail.starts_with("\"/")) tail.remove_prefix(1);
    if (!tail.starts_with('/')) continue;
    tail = tail.substr(1, std::min<std::size_t>(tail.find('\n') - 1, PATH_MAX));
    const auto path_of = [&](std::string_view name) {
      return std::filesystem::path(here + "/" + std::string(name)).lexically_normal().string();
    };
    const std::string_view stem = tail.substr(0, tail.find_first_of(separators));
    std::string_view name = tail;
    while (name.size() > stem.size() && !is_file(path_of(name)))
      name = name.substr(0, name.find_last_of(separators));
    std::error_code unreadable;
    if (!is_file(path_of(name)) && std::filesystem::exists(path_of(name), unreadable)) continue;
    files.push_back({key, path_of(name), std::string(name), run::JobFile::Role::input_or_output,
                     path_of(stem)});
  }
  return files;
}

}  // namespace dist::jobs
