"""What the file systems and kernels of real sites do, acted out by preloaded stand-ins."""

import os
import shutil
import signal
import subprocess
import time

import pandas
import pytest
from support.watch import ENDLESS, FINISH, MPI_ENVIRONMENT, SMALL, Background, read_json

# Stands in for Lustre mounted `noflock`, and logs who writes which file.
NO_LOCKS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int fcntl(int file, int command, ...) {
  va_list rest;
  va_start(rest, command);
  if (command == F_OFD_SETLK || command == F_OFD_SETLKW || command == F_OFD_GETLK)
    return errno = ENOSYS, -1;
  int (*real)(int, int, ...) = dlsym(RTLD_NEXT, "fcntl");
  return real(file, command, va_arg(rest, void*));
}
ssize_t pwrite(int file, const void* data, size_t size, off_t at) {
  char link[64], path[4096] = "";
  sprintf(link, "/proc/self/fd/%d", file);
  FILE* log = fopen(getenv("WRITERS"), "a");
  if (readlink(link, path, sizeof path - 1) > 0) fprintf(log, "%d %s\n", getpid(), path);
  fclose(log);
  ssize_t (*real)(int, const void*, size_t, off_t) = dlsym(RTLD_NEXT, "pwrite");
  return real(file, data, size, at);
}
"""

# Stands in for locks that reach no other node, as on Lustre mounted `localflock`.
LOCAL_LOCKS = NO_LOCKS.replace("return errno = ENOSYS, -1;",
                               "return va_arg(rest, struct flock*)->l_type = F_UNLCK, 0;")

# Stands in for an NFS client that has cached "no such file": on every rank but 0, nothing under
# `parent` exists until the rank has tried to make that.
STALE_LOOKUPS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
static int has_asked;
static int is_hidden(const char* path) {
  const char* rank = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK");
  return rank && atoi(rank) > 0 && !has_asked && strstr(path, "/parent/");
}
int stat(const char* path, struct stat* found) {
  int (*real)(const char*, struct stat*) = dlsym(RTLD_NEXT, "stat");
  return is_hidden(path) ? errno = ENOENT, -1 : real(path, found);
}
int mkdir(const char* path, mode_t mode) {
  int (*real)(const char*, mode_t) = dlsym(RTLD_NEXT, "mkdir");
  if (is_hidden(path)) return errno = ENOENT, -1;
  if (!has_asked && strstr(path, "/parent") && is_hidden("/parent/")) {
    has_asked = 1;
    real("asked", mode);
  }
  return real(path, mode);
}
"""

# Reads the kernel's files from the folder `kernel`, where that has them.
KERNEL_FILES = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
FILE* fopen64(const char* path, const char* mode) {
  FILE* (*real)(const char*, const char*) = dlsym(RTLD_NEXT, "fopen64");
  char ours[4096];
  snprintf(ours, sizeof ours, "kernel%s", path);
  return real(ours, mode) ?: real(path, mode);
}
FILE* fopen(const char* path, const char* mode) { return fopen64(path, mode); }
"""


def preloading(dist, source):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", "shim.so", "-ldl"],
                   input=source, text=True, cwd=dist.folder, check=True)
    return {**MPI_ENVIRONMENT, "LD_PRELOAD": str(dist.folder / "shim.so")}


@pytest.fixture
def shimmed(dist):
    return preloading(dist, NO_LOCKS) | {"WRITERS": str(dist.folder / "writers")}


def test_no_file_has_two_writers(dist, shimmed):
    dist("vi-solve", *SMALL, "--max-iterations", 1, "--ranks", 3, "--out", "run", env=shimmed,
         status=3)
    writes = {tuple(line.split(" ", 1)) for line in open(dist.folder / "writers")}
    results = [(writer, path) for writer, path in writes if "/run/" in path]
    for name in ("solution.csv", "checkpoint.bin"):
        assert len([path for _, path in results if name in path]) == 1


def test_array_tasks_share_a_folder_without_locks(dist, shimmed):
    tasks = [subprocess.Popen([dist.binary, "vi-solve", *SMALL, "--repeats", "8", "--point", str(k),
                               "--resume", "--out", "s", "-q"], cwd=dist.folder, env=shimmed)
             for k in range(8)]
    assert [task.wait(timeout=60) for task in tasks] == [0] * 8
    assert list(pandas.read_csv(dist.folder / "s/sweep.csv")["status"]) == ["ok"] * 8


@pytest.mark.parametrize("source", [NO_LOCKS, LOCAL_LOCKS], ids=["none", "local"])
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_folder_has_one_writer_without_locks(dist, monkeypatch, source, is_remote):
    monkeypatch.setenv("WRITERS", os.devnull)
    monkeypatch.setenv("LD_PRELOAD", preloading(dist, source + KERNEL_FILES)["LD_PRELOAD"])
    resume = ["vi-solve", "run", "--resume", *FINISH]
    with Background(dist, "vi-solve", *ENDLESS) as run:
        if is_remote:
            boot = dist.folder / "kernel/proc/sys/kernel/random/boot_id"
            boot.parent.mkdir(parents=True)
            boot.write_text("another machine")
        assert "is in use" in dist(*resume, status=2).stderr
        assert "running" in dist("status", "run").stdout
        run.process.kill()
        run.end()
    if is_remote:
        (lease,) = run.folder.glob(".writer-*")
        os.utime(lease, (time.time() - 27,) * 2)  # shortens the wait for it to run out
    assert dist.summary(*resume)["status"] == "ok"
    assert not list(run.folder.glob(".writer-*"))


def test_of_runs_that_start_together_without_locks_one_gets_the_folder(dist, shimmed):
    runs = [subprocess.Popen([dist.binary, "vi-solve", *SMALL, "--out", "run", "-q"],
                             cwd=dist.folder, env=shimmed) for _ in range(6)]
    assert sorted(run.wait(timeout=60) for run in runs) == [0] + [2] * 5


def test_a_rank_gets_past_a_cached_absence_of_the_run_folder(dist):
    dist("vi-solve", *SMALL, "--ranks", 2, "--out", dist.folder / "parent/run",
         env=preloading(dist, STALE_LOOKUPS))
    assert (dist.folder / "asked").exists()
    assert read_json(dist.folder / "parent/run/summary.json")["status"] == "ok"


@pytest.mark.parametrize("files, free", [
    ({"proc/meminfo": "MemAvailable: 1048576 kB"}, 1),
    ({"proc/meminfo": "MemAvailable: 1048576 kB",
      "proc/spl/kstat/zfs/arcstats": f"name type data\nc_min 4 {2**30}\nsize 4 {3 * 2**30}"}, 3),
    ({"proc/meminfo": "MemAvailable: 8388608 kB", "proc/self/cgroup": "0::/slurm/job:7",
      "sys/fs/cgroup/slurm/job:7/memory.max": str(2 * 2**30)}, 2),
])
def test_free_memory_counts_the_zfs_cache_and_a_cgroup_with_a_colon(dist, files, free):
    for name, text in {"proc/self/cgroup": "", **files}.items():
        (dist.folder / "kernel" / name).parent.mkdir(parents=True, exist_ok=True)
        (dist.folder / "kernel" / name).write_text(text + "\n")
    said = dist("doctor", env=preloading(dist, KERNEL_FILES)).stdout
    assert f", {free} GiB of memory free" in said


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_signal_ends_the_checksum_of_a_huge_input(dist, ranks):
    with open(dist.folder / "rows.svm", "wb") as rows:
        rows.truncate(2**40)
    with Background(dist, "ps-train", "--train", "rows.svm", "--ranks", ranks,
                    ready=".lock") as run:
        run.process.send_signal(signal.SIGTERM)
        status, errors = run.end()
    assert status == 75 and errors.count("stopped by a signal") == 1
