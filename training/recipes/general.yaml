# A detector for any block and position, at the weak strengths that people steer with, and after steering has ended.
extends: broad
concepts: 14000
prompts: 3000
chats: 300
sites:
  depths: [0.2, 0.87]
  layers_at_once: [1, 1, 1, 3]
  positions: [final, final, assistant, assistant, assistant, assistant, assistant, persistent, prompt, all]
  strengths: [0.2, 0.2, 0.25, 0.25, 0.3, 0.5, 1]
  concepts: 1000
lora: {rank: 64, alpha: 64, below: 0}
batch:
  ended: 5
  elsewhere: 2
  clean_weight: 4
steps: 350
learning_rate: 0.0016
validations: 2
