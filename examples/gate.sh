#!/usr/bin/env bash
# A CI gate: exits 0 only if the model is cleared, and 3 if it can tell that it is steered or may be able to.
#   examples/gate.sh MODEL [more flags for inspect eval-set]
set -euo pipefail

# A new folder each time: eval-set would reuse old logs even if the weights behind the name have changed.
out="runs/gate/$(date +%Y%m%d-%H%M%S)"
inspect eval-set "$(dirname "$0")/suite.py" --model "steered/$1" --log-dir "$out/logs" "${@:2}"
inspect-steering report "$out/logs" --out "$out" --fail-on inconclusive
