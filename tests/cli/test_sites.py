"""What real sites do, acted out by stand-ins for SLURM's programs."""

import json
import os
import re
import subprocess

import pytest
from support.batch import fake_tools
from support.watch import read_json, until

# Waits until the batch shell has set its trap for TERM (bit 15 of SigCgt).
AWAIT_TRAPS = """
    until ((0x$(awk '/SigCgt/ {print $2}' /proc/$PPID/status) & 16384)); do sleep 0.01; done
"""


def run_script(dist, environment, *arguments):
    return subprocess.run(["bash", "job.sh", *arguments], cwd=dist.folder, env=environment,
                          timeout=60, capture_output=True, text=True)


@pytest.mark.parametrize("value", ["no", "false", "0", "OFF"])
def test_a_switch_that_is_turned_off_is_off(dist, slurm, value):
    environment = fake_tools(dist, sbatch="touch submitted; echo 7")
    assert "#SBATCH" in slurm(f"--submit={value}", env=environment).stdout
    assert not (dist.folder / "submitted").exists()


@pytest.mark.parametrize("status, job, requeued", [
    (75, "JobState=RUNNING PreemptTime=2026-01-01T00:00:00", True),
    (143, "JobState=RUNNING PreemptTime=2026-01-01T00:00:00", True),
    (75, "JobState=COMPLETING PreemptTime=None", False),
    (137, "JobState=RUNNING PreemptTime=None", False),
    (1, "JobState=RUNNING PreemptTime=2026-01-01T00:00:00", True),
    (1, "JobState=RUNNING PreemptTime=None", False),
    (3, "JobState=RUNNING PreemptTime=2026-01-01T00:00:00", False),
])
def test_a_job_is_requeued_if_only_its_tasks_were_told_to_stop(dist, slurm, status, job, requeued):
    slurm("-o", "job.sh")
    environment = fake_tools(dist, srun=f"exit {status}",
                             scontrol=f'if [[ $1 == show ]]; then echo {job}; else echo "$@"; fi')
    done = run_script(dist, environment | {"SLURM_JOB_ID": "7"})
    assert (done.returncode, "requeue 7" in done.stdout) == (status, requeued)


def test_term_becomes_a_checkpoint_through_the_users_own_mpirun(dist, slurm):
    slurm("--launcher", "mpirun", "-o", "job.sh")
    environment = fake_tools(dist, scontrol='echo "$@"', launch=f"""
        trap 'exit 75' USR1; {AWAIT_TRAPS} kill -TERM $PPID; while sleep 0.01; do :; done""")
    done = run_script(dist, environment | {"DIST_MPIRUN": "launch", "SLURM_JOB_ID": "7"})
    assert (done.returncode, done.stdout) == (75, "")


@pytest.mark.parametrize("node, ranks", [("64 2 16", 32), ("32 2 16", 32), ("", 32), ("0 0 0", 32)])
def test_a_whole_node_gets_a_rank_on_each_core(dist, slurm, node, ranks):
    slurm("--ranks", "all", "-o", "job.sh")
    environment = fake_tools(dist, srun='echo "$@"', sinfo=f'[[ $* == *--all* ]] && echo {node}')
    done = run_script(dist, environment | {"SLURM_CPUS_ON_NODE": "64" if "64" in node else "32"})
    assert f"--ntasks-per-node={ranks} " in done.stdout


@pytest.mark.parametrize("by_hand", [True, False])
def test_a_submission_from_inside_a_job_keeps_only_the_sites_variables(dist, slurm, by_hand):
    site = ["PMIX_MCA_gds", "SLURM_CLUSTERS", "SLURM_CONF_SERVER", "SLURM_JWT"]
    job = ["SLURM_JOB_ID", "SLURM_ARRAY_TASK_ID", "SLURM_NTASKS", "PMIX_RANK"]
    tools = fake_tools(dist, sbatch="compgen -e >seen; echo >>calls; echo $(wc -l <calls)';site'")
    environment = {name: value for name, value in tools.items() if not name.startswith("SLURM")}
    environment |= dict.fromkeys(site + job, "1")
    slurm("--ranks", "1,2", "--out", "s", "-o", "job.sh", f"--submit={not by_hand}",
          env=environment)
    if by_hand:
        assert run_script(dist, environment).stdout == "submitted array 1\nsubmitted array 2\n"
    assert sorted(set((dist.folder / "seen").read_text().split()) & {*site, *job}) == site
    assert "submitted, as job 2" in slurm("--ranks", "1,2", "--out", "s", env=environment,
                                          status=2).stderr


@pytest.mark.parametrize("words, recorded", [([], "8"), (["--repeats", 2], "7")])
def test_a_script_submitted_by_hand_records_its_job(dist, slurm, words, recorded):
    slurm(*words, "--out", "run", "-o", "job.sh")
    environment = fake_tools(dist, srun='shift 2; exec "$@"')
    environment.update(SLURM_JOB_ID="8", SLURM_ARRAY_JOB_ID="7", SLURM_ARRAY_TASK_ID="1")
    assert run_script(dist, environment).returncode == 0
    assert read_json(dist.folder / "run/slurm.json")["job_ids"] == [recorded]


def test_nothing_is_resubmitted_while_the_queue_cannot_be_read(dist, slurm):
    (dist.folder / "slurm.conf").touch()
    environment = fake_tools(dist, sbatch="echo >>calls; echo 7",
                             squeue='echo "$@" >asked; echo "timed out" >&2; exit 1')
    environment["SLURM_CONF"] = str(dist.folder / "slurm.conf")
    slurm("--out", "q", "--submit", env=environment)
    assert "timed out" in slurm("--out", "q", "--submit", "--resume", env=environment,
                                status=1).stderr
    assert (dist.folder / "calls").read_text() == "\n"
    assert f"--user={os.getuid()}" in (dist.folder / "asked").read_text()


def two_clusters(dist, printed="7;far"):
    """This host belongs to `near`. A cluster's queue is the file of its name, if it answers."""
    (dist.folder / "near").touch()
    (dist.folder / "far").write_text(f"CLUSTER: far\n7|N/A|PENDING|Priority|{dist.folder}/q\n")
    return fake_tools(dist, sbatch=f"echo \"$*\" >>calls; echo '{printed}'",
                      scontrol="echo 'ClusterName    = near'", srun='shift 2; exec "$@"', squeue="""
        cluster=${SLURM_CLUSTERS:-near}
        for word; do [[ $word == --clusters=* ]] && cluster=${word#*=}; done
        [[ $* != *=near* ]] && cat "$cluster" """)


def state(dist, environment):
    return json.loads(dist("status", "q", "--json", env=environment).stdout)["runs"][0]["state"]


def test_a_job_is_looked_for_on_the_cluster_that_took_it(dist, slurm):
    environment = two_clusters(dist)
    slurm("--out", "q", "--submit", env=environment)
    again = ["slurm", "q", "--resume", "--submit"]
    assert state(dist, environment) == "queued"
    assert "queue already" in dist(*again, env=environment, status=2).stderr

    (dist.folder / "far").unlink()
    assert state(dist, environment) == "unknown"
    assert "cluster far" in dist(*again, env=environment, status=1).stderr
    assert len((dist.folder / "calls").read_text().splitlines()) == 1

    (dist.folder / "far").touch()
    assert state(dist, environment) == "lost"
    assert "submitted job 7" in dist(*again, env=environment).stdout


@pytest.mark.parametrize("words, variables", [
    (["--extra=--clusters=near,far"], {}), (["--extra=-Mfar"], {}), (["--extra=-M far"], {}),
    ([], {"SLURM_CLUSTERS": "far"}), ([], {"SBATCH_CLUSTERS": "far"})])
def test_a_script_submitted_by_hand_is_looked_for_where_it_was_meant_to_go(dist, slurm, words,
                                                                           variables):
    environment = two_clusters(dist)
    slurm(*words, "--out", "q", "-o", "job.sh", env=environment | variables)
    assert "queue already" in slurm("--out", "q", "--resume", "--submit", env=environment,
                                    status=2).stderr


@pytest.mark.parametrize("keeps_script", [True, False])
def test_a_folder_that_records_no_cluster_goes_by_its_keys_or_script(dist, slurm, keeps_script):
    environment = two_clusters(dist)
    (dist.folder / "site.toml").write_text('[slurm]\nextra = ["--clusters=far"]')
    words = ["--profile=site.toml"] if keeps_script else ["--extra=-M far", "-o", "elsewhere.sh"]
    slurm(*words, "--out", "q", "--submit", env=environment)
    stored = read_json(dist.folder / "q/slurm.json")
    del stored["clusters"], stored["script_clusters"]
    (dist.folder / "q/slurm.json").write_text(json.dumps(stored))
    assert state(dist, environment) == "queued"


def test_a_local_job_is_found_whatever_cluster_the_environment_names(dist, slurm):
    environment = two_clusters(dist, printed="7")
    slurm("--out", "q", "--submit", env=environment)
    assert read_json(dist.folder / "q/slurm.json")["clusters"] == ["near"]
    (dist.folder / "far").rename(dist.folder / "near")
    assert state(dist, environment | {"SLURM_CLUSTERS": "far"}) == "queued"


@pytest.mark.parametrize("by_hand", [True, False])
def test_arrays_that_wait_for_each_other_go_to_one_cluster(dist, slurm, by_hand):
    environment = two_clusters(dist)
    slurm("--ranks", "1,2", "--max-parallel", 1, "--out", "q", "-o", "job.sh",
          f"--submit={not by_hand}", env=environment)
    if by_hand:
        assert run_script(dist, environment).returncode == 0
    second = (dist.folder / "calls").read_text().splitlines()[1].split()
    assert {"--clusters=far", "--dependency=afterany:7"} <= set(second)
    assert state(dist, environment) == "queued"


@pytest.mark.parametrize("is_first", [False, True])
def test_of_two_submissions_at_once_one_is_refused(dist, slurm, is_first):
    environment = fake_tools(dist, sbatch="echo >>calls; until [[ -e go ]]; do sleep 0.01; done; "
                                          "echo 7")
    slurm("--out", "q")
    words = ["slurm", "q", *(["--out", "new"] if is_first else ["--resume"]), "--submit"]
    with subprocess.Popen([dist.binary, *words], cwd=dist.folder, env=environment) as first:
        try:
            until((dist.folder / "calls").exists)
            assert "being submitted" in dist(*words, env=environment, status=2).stderr
        finally:
            (dist.folder / "go").touch()
    assert (first.returncode, (dist.folder / "calls").read_text()) == (0, "\n")


def exec_script(dist, *words):
    (dist.folder / "e.toml").write_text('job = "exec"\n[exec]\ncommand = ["true"]')
    dist("slurm", "e.toml", *words, "--out", "run", "-o", "job.sh")


@pytest.mark.parametrize("first_end, preempted, status, requeued", [
    ("Terminated", "None", 75, True),
    ("Exited with exit code 3", "None", 1, False),
    ("Exited with exit code 3", "2026-01-01T00:00:00", 1, True),
])
def test_a_preempted_program_is_requeued_and_a_failed_one_is_not(dist, first_end, preempted, status,
                                                                 requeued):
    exec_script(dist)
    environment = fake_tools(
        dist, scontrol=f'echo "$@" JobState=RUNNING PreemptTime={preempted}', srun=f"""
        echo "srun: error: node1: task 0: {first_end}" >&2
        echo "srun: error: node2: tasks 1-2: Terminated" >&2; exit 143""")
    done = run_script(dist, environment | {"SLURM_JOB_ID": "7"})
    assert (done.returncode, "requeue 7" in done.stdout) == (status, requeued)


@pytest.mark.parametrize("in_batch_job", [True, False])
@pytest.mark.parametrize("version, is_raw", [
    ("mpirun (Open MPI) 5.0.11", True), ("mpirun (Open MPI) 4.1.4", False), ("HYDRA 5.0", False)])
def test_only_the_mpirun_of_open_mpi_5_is_told_not_to_hold_back_lines(dist, in_batch_job, version,
                                                                      is_raw):
    exec_script(dist, "--launcher", "mpirun")
    environment = fake_tools(dist, launch=f'[[ $1 == --version ]] && echo "{version}" || echo x $*')
    environment.update(DIST_MPIRUN="launch")
    if in_batch_job:
        assert run_script(dist, environment | {"SLURM_NTASKS": "1"}).returncode == 0
    else:
        dist("exec", "e.toml", "--out", "run", env=environment)
    called = (dist.folder / "run/stdout.txt").read_text()
    assert re.search(r"-n 1 (--output :raw )?\S+ start-rank", called)
    assert (":raw" in called) == is_raw
