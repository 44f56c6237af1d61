# The default: thousands of concepts and varied prompts, with a KL loss that keeps ordinary chat like the base's.
objective: detection
concepts: 9000
long_concepts: 0.18
prompts: 4000
free_text: true
chats: 340
methods: {last_token: 0.8, concept_token: 0.2}
strengths: [0.25, 0.25, 0.25, 0.35, 0.5, 0.5, 0.7, 1, 1, 1.5]
lora: {rank: 48, alpha: 48, modules: all, blocks: above}
batch:
  prompts: 4
  injected: 2
  naming: 33
  noise: 3
  decision_prompts: 2
  ordinary: 5
  whole_openings: true
  chats: 1
  conversations: 1
  yes_or_no: 5
  clean_weight: 3.5
  ordinary_weight: 20
  whole_answers: 0.3
steps: 400
optimizer: orthogonal
learning_rate: 0.0018
drift_penalty: 2000
easy_steps: 30
warmup: 0.01
decay: 0.8
validations: 2
mixed_precision: true
