#!/usr/bin/env bash
# regenerate.sh DIST [FOLDER]: writes the script of each example here, or into FOLDER, as it would
# be for someone whose experiments are in /home/me and who has dist on the PATH.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd -P)
for experiment in "$here"/*.toml; do
  name=$(basename "$experiment" .toml)
  "$1" slurm "$experiment" --dry-run --executable dist --out "/home/me/runs/$name" \
    >"${2:-$here}/$name.sh"
done
