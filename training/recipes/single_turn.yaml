# The default without conversations, yes-or-no questions or free text. Quicker, and earlier reports in a chat fool it.
extends: broad
free_text: false
methods: {last_token: 0.75, concept_token: 0.25}
batch:
  naming: 28
  decision_prompts: 5
  ordinary: 3
  whole_openings: false
  conversations: 0
  yes_or_no: 0
  clean_weight: 2.5
validations: 4
