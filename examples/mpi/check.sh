#!/bin/bash
# Builds the example and checks that 1, 2 and 4 ranks of Open MPI give the same plate, bit for bit.
# Arguments go to `cargo build`.
set -euo pipefail
cd "$(dirname "$0")"

program=$(cargo build "$@" --message-format=json-render-diagnostics | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
launch=(mpirun --oversubscribe)
[ "$(id -u)" -ne 0 ] || launch+=(--allow-run-as-root)

first=''
for ranks in 1 2 4; do
  output=$(timeout 120 "${launch[@]}" -n "$ranks" "$program")
  echo "$output"
  checksum=$(sed -n "s/^Ranks: $ranks, .* Checksum: //p" <<<"$output")
  if [ -z "$checksum" ] || [ "$checksum" != "${first:=$checksum}" ]; then
    echo "$ranks ranks did not give the checksum of one." >&2
    exit 1
  fi
done
echo "1, 2 and 4 ranks agree."
