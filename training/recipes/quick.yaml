# A first look. It detects, and names few `last_token` concepts.
extends: broad
concepts: 3000
prompts: 600
chats: 60
batch: {naming: 20}
steps: 120
validations: 2
