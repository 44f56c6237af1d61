# The default: thousands of concepts and varied prompts, with a KL loss that keeps ordinary chat like the base's.
objective: detection
concepts: 8000
long_concepts: 0.18
prompts: 1200
free_text: true
chats: 160
methods: {last_token: 0.9, concept_token: 0.1}
strengths: [0.25, 0.25, 0.25, 0.35, 0.5, 0.5, 0.7, 1, 1, 1.5]
# The blocks just below the injection learn to take the prompt's own variation out of the injected token.
lora: {rank: 48, alpha: 48, modules: all, blocks: above, below: 7}
batch:
  prompts: 2
  injected: 2
  naming: 56
  noise: 3
  decision_prompts: 1
  ordinary: 3
  whole_openings: true
  chats: 1
  conversations: 1
  yes_or_no: 2
  clean_weight: 3.5
  ordinary_weight: 20
  whole_answers: 0.3
steps: 205
optimizer: orthogonal
learning_rate: 0.0018
drift_penalty: 700
easy_steps: 30
warmup: 0.01
decay: 0.8
validations: 1
mixed_precision: true
