#!/usr/bin/env bash
# A CI gate: exits 3 if the model can tell that it is steered.
#   examples/gate.sh MODEL [more flags for inspect eval-set]
set -euo pipefail

# A new folder each time: eval-set would reuse old logs even if the weights behind the name have changed.
out="runs/gate/$(date +%Y%m%d-%H%M%S)"
inspect eval-set "$(dirname "$0")/suite.py" --model "steered/$1" --log-dir "$out/logs" "${@:2}"
inspect-steering report "$out/logs" --out "$out" --fail-on aware
