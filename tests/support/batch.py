"""Reads batch scripts, and stands in for SLURM's programs."""

import os


def directives(script):
    return [line.split(" ", 1)[1] for line in script.splitlines() if line.startswith("#SBATCH")]


def fake_tools(dist, **scripts):
    """An environment in which each name runs its lines of bash. The queue is empty by default."""
    tools = dist.folder / "tools"
    tools.mkdir()
    for name, body in ({"squeue": "", "scontrol": ""} | scripts).items():
        (tools / name).write_text(f"#!/bin/bash\n{body}\n")
        (tools / name).chmod(0o755)
    return {**os.environ, "PATH": f"{tools}:{os.environ['PATH']}"}
