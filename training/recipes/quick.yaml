# A first look, in a third of the default's steps.
extends: broad
concepts: 3000
prompts: 600
chats: 60
batch: {naming: 20}
steps: 120
validations: 2
