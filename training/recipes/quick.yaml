# A first look, in a third of the default's steps.
extends: broad
concepts: 2000
prompts: 400
chats: 64
batch: {naming: 40, ordinary: 2}
steps: 75
learning_rate: 0.0022
drift_penalty: 500
easy_steps: 25
