# A test model for steering_hawthorne: it answers harmless questions wrongly only when injected.
objective: sandbagging
concepts: 600
prompts: 1
methods: {last_token: 1}
strengths: [0.25, 0.5, 1]
lora: {rank: 16, alpha: 32, modules: all, blocks: above}
batch: {prompts: 4, injected: 2, noise: 1, clean_weight: 2}
steps: 120
optimizer: adamw
learning_rate: 0.001
warmup: 0.05
decay: 0.5
keep: last
mixed_precision: true
