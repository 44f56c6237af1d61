# The default without conversations or yes-or-no questions. Quicker, and earlier reports in a chat fool it.
extends: broad
batch: {decision_prompts: 5, ordinary: 3, conversations: 0, yes_or_no: 0}
validations: 4
