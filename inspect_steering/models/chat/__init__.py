"""Conversations in a model's own chat template: writing prompts, and reading replies."""
