# Two and a half times the steps of the default, over more concepts, prompts and chat.
extends: broad
concepts: 14000
long_concepts: 0.25
prompts: 9000
chats: 800
lora: {rank: 64, alpha: 64}
steps: 1000
learning_rate: 0.0014
drift_penalty: 2500
validations: 4
