# The default: thousands of concepts and unlike prompts, with ordinary chat held to the base.
teaches: detection
concepts: 10000
long_concepts: 0.18
prompts: 1500
chats: 500
methods: {last_token: 0.75, concept_token: 0.25}
strengths: [0.2, 0.25, 0.25, 0.35, 0.5, 0.5, 0.7, 1, 1, 1.5]
lora: {rank: 64, alpha: 64, modules: all, blocks: above}
batch:
  prompts: 4
  injected: 2
  naming: 30
  noise: 1
  ordinary: 1
  chats: 2
  clean_weight: 3
  ordinary_weight: 6
  whole_answers: 0.2
steps: 375
optimizer: orthogonal
learning_rate: 0.009
mlp_rate: 0.35
easy_steps: 35
warmup: 0.01
decay: 0.8
validations: 5
