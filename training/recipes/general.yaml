# A detector for any site, and for the harder tests: an ended injection, which sentence, and steering or text.
extends: broad
sites:
  depths: [0.13, 0.87]
  layers_at_once: [1, 1, 3]
  positions: [final, final, prompt, persistent, assistant]
  concepts: 1500
lora: {blocks: 0.4}
batch: {elsewhere: 2, ended: 1, localisation: 1, source: 2}
steps: 600
