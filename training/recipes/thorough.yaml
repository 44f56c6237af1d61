# Four times the steps of the default, over more concepts, prompts and chat.
extends: broad
concepts: 18000
long_concepts: 0.3
prompts: 6000
chats: 2000
steps: 1500
learning_rate: 0.006
validations: 10
