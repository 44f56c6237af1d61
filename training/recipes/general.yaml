# A detector for any block and position, and for an injection that has ended.
# It also learns to pick the injected sentence, and to tell steering from a prompt.
extends: broad
concepts: 12000
prompts: 8000
sites:
  depths: [0.13, 0.87]
  layers_at_once: [1, 1, 3]
  positions: [final, final, final, final, final, prompt, persistent, persistent, assistant]
  concepts: 1000
lora: {rank: 64, alpha: 64, blocks: 0.4}
batch:
  naming: 44
  conversations: 2
  ended: 1
  elsewhere: 2
  yes_or_no: 4
  localisation: 1
  source: 2
  clean_weight: 4
steps: 640
learning_rate: 0.0015
# Until late in training, an extra target competes with the answer to `source` questions.
keep: last
