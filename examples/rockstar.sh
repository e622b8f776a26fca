#!/usr/bin/env bash
# Runs Rockstar on one node, with the rockstar.cfg of the present folder: rockstar.sh PROGRAM
#
# Rockstar treats the box as periodic only in its parallel mode, which has a server and workers.
set -euo pipefail
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT

"$1" -c rockstar.cfg &
server=$!
# The server writes this file, with its port, once it is ready for the workers.
until grep -qs SINGLE_SNAP auto-rockstar.cfg; do
    kill -0 "$server"
    sleep 0.1
done
"$1" -c auto-rockstar.cfg &
# Whichever of the two fails, the step fails, and does not wait for the other.
wait -n
wait -n
