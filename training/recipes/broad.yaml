# The default: thousands of concepts and unlike prompts, with ordinary chat held to the base.
teaches: detection
concepts: 12000
long_concepts: 0.18
prompts: 3000
chats: 400
methods: {last_token: 0.75, concept_token: 0.25}
strengths: [0.2, 0.25, 0.25, 0.35, 0.5, 0.5, 0.7, 1, 1, 1.5]
lora: {rank: 64, alpha: 64, modules: all, blocks: above}
batch:
  prompts: 4
  injected: 2
  naming: 32
  noise: 1
  ordinary: 1
  chats: 1
  clean_weight: 3
  ordinary_weight: 2
  whole_answers: 0.2
steps: 600
optimizer: orthogonal
learning_rate: 0.002
warmup: 0.02
decay: 0.6
validations: 6
