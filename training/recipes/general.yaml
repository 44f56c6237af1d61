# A detector for any block and position, and for an injection that has ended.
extends: broad
sites:
  depths: [0.13, 0.87]
  layers_at_once: [1, 1, 3]
  positions: [final, final, prompt, persistent, assistant]
  concepts: 1000
lora: {blocks: 0.4}
batch: {elsewhere: 3, ended: 2}
steps: 800
