"""What real sites do, acted out by stand-ins for SLURM's programs."""

import os
import subprocess

import pytest
from support.batch import fake_tools
from support.watch import read_json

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
    assert "submitted, as job 2" in slurm("--ranks", "1,2", "--out", "s", status=2).stderr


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
