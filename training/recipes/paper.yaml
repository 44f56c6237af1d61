# The protocol of Joshua Fonseca Rivera's experiment (arXiv 2511.21399 v1).
objective: paper
concepts: paper_train
prompts: paper
methods: {last_token: 1}
scale: absolute
strengths: [40, 60, 80, 100]
lora: {rank: 32, alpha: 64, dropout: 0.1, modules: attention, blocks: all}
batch: {prompts: 4}
epochs: 3
optimizer: adamw_8bit
learning_rate: 0.0002
validations: 3
keep: last
mixed_precision: true
