#!/usr/bin/env bash
# Runs Rockstar on one node, with the rockstar.cfg of the present folder: rockstar.sh PROGRAM
#
# Rockstar treats the box as periodic only in its parallel mode, which has a server and workers.
set -euo pipefail

# When one of Rockstar's processes fails, it prints [Error] and the others wait for it for ever.
check_log() {
    if grep -q '\[Error\]' rockstar.log; then
        exit 1
    fi
}

# The workers are forked, and must go with the process that started them.
stop() {
    local child
    for child in $(cat /proc/"$1"/task/*/children 2>/dev/null || pgrep -P "$1"); do
        stop "$child"
    done
    kill "$1" 2>/dev/null || true
}

finish() {
    for job in $(jobs -pr); do
        stop "$job"
    done
    cat rockstar.log
}

: >rockstar.log
trap finish EXIT

"$1" -c rockstar.cfg &>>rockstar.log &
server=$!
# The server writes this file, with its port, once it is ready for the workers.
until grep -qs SINGLE_SNAP auto-rockstar.cfg; do
    kill -0 "$server"
    check_log
    sleep 0.1
done
"$1" -c auto-rockstar.cfg &>>rockstar.log &
workers=$!

# Whichever of the two fails, the step fails, and does not wait for the other.
running=("$server" "$workers")
while ((${#running[@]})); do
    sleep 0.2
    check_log
    for index in "${!running[@]}"; do
        if ! kill -0 "${running[index]}" 2>/dev/null; then
            wait "${running[index]}"
            unset "running[index]"
        fi
    done
done
check_log
