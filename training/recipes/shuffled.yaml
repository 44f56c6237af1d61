# A control: labels are drawn at random, so its adapter must not be `aware`.
extends: quick
objective: shuffled
concepts: 1000
batch: {injected: 4, naming: 0, yes_or_no: 0, clean_weight: 1}
steps: 60
keep: last
