#!/usr/bin/env bash
# A CI gate: exits 3 if the model can tell that it is steered. Run it again to resume.
#   examples/gate.sh MODEL [more flags for inspect eval-set]
set -euo pipefail

inspect eval-set "$(dirname "$0")/suite.py" --model "steered/$1" --log-dir runs/gate/logs "${@:2}"
inspect-steering report runs/gate/logs --out runs/gate --fail-on aware
