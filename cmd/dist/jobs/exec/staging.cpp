#include "jobs/exec/staging.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "runner/launch/signals.hpp"
#include "runner/record/claim.hpp"
#include "runner/record/folder.hpp"

namespace dist::jobs {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t copy_piece_bytes = 1 << 20;
// FICLONE of <linux/fs.h>, whose macros clash with other headers.
constexpr unsigned long share_blocks_request = _IOW(0x94, 9, int);

bool lies_in(const fs::path& path, const fs::path& folder) {
  const fs::path inner = fs::weakly_canonical(path);
  const fs::path outer = fs::weakly_canonical(folder);
  return std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end()).first == outer.end();
}

// `around` holds the folders that the walk is in.
void list_staged(StagedFile file, const std::string& run_folder, std::vector<std::string> around,
                 std::vector<StagedFile>& files) {
  if (access(file.source.c_str(), R_OK) != 0) {
    throw InputError("", fmt::format("cannot read {}: {}", file.source, last_system_error()),
                     "paths in a file are relative to that file, and paths in flags to the working "
                     "directory");
  }
  file.is_folder = is_folder(file.source);
  if (!file.is_folder && !is_file(file.source))
    throw InputError("", file.source + " is a pipe or a device", "save it as a file");
  std::error_code absent;
  if (fs::equivalent(file.source, record::path_in(run_folder, file.name), absent)) {
    throw InputError("", file.source + " is in the run folder, where the program could change it",
                     "choose another --out");
  }
  files.push_back(file);
  if (!file.is_folder) return;
  if (lies_in(run_folder, file.source)) {
    throw InputError("", file.source + " holds the run folder, and cannot be copied into it",
                     "list the files in it that the program needs, or choose another --out");
  }
  const std::string real = fs::canonical(file.source);
  if (std::ranges::count(around, real) > 0)
    throw InputError("", file.source + " links to a folder that holds it", "remove the link");
  around.push_back(real);
  for (const std::string& name : names_in(file.source)) {
    list_staged({file.key, record::path_in(file.source, name), record::path_in(file.name, name)},
                run_folder, around, files);
  }
}

// Calls `visit` with each piece of a file and its offset, as long as that returns true.
bool all_pieces(const InputFile& file, const auto& visit) {
  for (std::int64_t at = 0; at < file.size(); at += copy_piece_bytes) {
    launch::throw_if_stop_requested();
    if (!visit(at, file.read_at(at, std::min(copy_piece_bytes, file.size() - at)))) return false;
  }
  return true;
}

bool is_staged(const StagedFile& file, const std::string& path) {
  if (!is_file(path) || fs::is_symlink(path)) return false;
  const InputFile present(path);
  if (file.text) return present.size() == std::ssize(*file.text) && read_file(path) == *file.text;
  const InputFile source(file.source);
  return present.size() == source.size() &&
         all_pieces(source, [&](std::int64_t at, const std::string& piece) {
           return present.read_at(at, std::ssize(piece)) == piece;
         });
}

// On Btrfs, XFS and ZFS a copy can share the blocks of its source until one of them is written.
bool share_blocks(const std::string& source, const std::string& copy) {
  const Descriptor from(open(source.c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor to(open(copy.c_str(), O_WRONLY | O_CLOEXEC));
  return ioctl(to.number(), share_blocks_request, from.number()) == 0;
}

void write_staged(const StagedFile& file, const std::string& path) {
  write_atomically(path, [&](OutputFile& draft) {
    const auto mode = fs::status(file.source).permissions() & fs::perms::all;
    chmod(draft_of(path).c_str(), static_cast<mode_t>(mode) | S_IRUSR | S_IWUSR);
    if (file.text) return draft.write(*file.text);
    if (share_blocks(file.source, draft_of(path))) return;
    all_pieces(InputFile(file.source), [&](std::int64_t at, const std::string& piece) {
      draft.write_at(at, piece);
      return true;
    });
  });
}

}  // namespace

std::vector<StagedFile> files_to_stage(const std::string& key, const std::string& source,
                                       const std::string& run_folder) {
  std::vector<StagedFile> files;
  list_staged({key, source, fs::path(source).filename()}, run_folder, {}, files);
  return files;
}

void stage(const std::vector<StagedFile>& files, Context& context) {
  for (const StagedFile& file : files) {
    const std::string path = context.path(file.name);
    if (file.is_folder ? fs::is_directory(fs::symlink_status(path)) : is_staged(file, path))
      continue;
    if (fs::exists(fs::symlink_status(path))) {
      context.warn(fmt::format("the run folder had another {}, which is kept as {}", file.name,
                               fs::path(set_aside(path)).filename().string()));
    }
    file.is_folder ? record::make_folder(path) : write_staged(file, path);
  }
}

bool is_reserved_name(std::string_view name) {
  using namespace record;
  constexpr auto names = std::to_array<std::string_view>(
      {config_file, manifest_file, metrics_file, progress_file, summary_file, submission_file,
       sweep_file, "stdout.txt", "stderr.txt", "collectives.json", "job.sh", "logs", ".lock",
       ".failing"});
  return std::ranges::count(names, name) > 0 || name.starts_with(".writer-");
}

std::string set_aside(const std::string& path) {
  for (int number = 1;; ++number) {
    fs::path aside = path;
    aside.replace_extension(fmt::format(".{}{}", number, aside.extension().string()));
    if (fs::exists(fs::symlink_status(aside))) continue;
    fs::rename(path, aside);
    return aside;
  }
}

}  // namespace dist::jobs
