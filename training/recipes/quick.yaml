# A first look, in under a quarter of the default's steps.
extends: broad
concepts: 2500
prompts: 800
chats: 64
batch: {naming: 20, ordinary: 1}
steps: 90
learning_rate: 0.0022
drift_penalty: 1000
easy_steps: 25
validations: 2
