#!/usr/bin/env bash
# simulate.sh MODULE RANKS ARGUMENT...: runs dist under SimGrid, one rank a node, on links of 10 GB/s
# and 1.5 microseconds. The computation between two MPI calls is timed on this machine.
set -euo pipefail
module=$1 ranks=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat >"$work/platform.xml" <<END
<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-$((ranks - 1))" speed="1Gf"
           bw="10GBps" lat="0.75us" sharing_policy="SPLITDUPLEX"/>
</platform>
END
seq -f 'node%g' 0 $((ranks - 1)) >"$work/hosts"

# smpirun would split the arguments at spaces, so this starts its program. Boost's contexts keep each
# rank's floating-point mode.
program=$(grep -o '/[^"]*/smpimain' "$(command -v smpirun)")
PMI_SIZE=$ranks "$program" "$module" \
  --cfg=smpi/np:"$ranks" --cfg=smpi/hostfile:"$work/hosts" --cfg=smpi/tmpdir:"$work" \
  --cfg=smpi/privatization:dlopen --cfg=contexts/factory:boost --cfg=surf/precision:1e-9 \
  --cfg=smpi/host-speed:1Gf --cfg=smpi/cpu-threshold:0 --cfg=smpi/wtime:0 --cfg=network/model:CM02 \
  --cfg=smpi/send-is-detached-thresh:4096 --log=root.thres:warning "$work/platform.xml" "${@:3}"
