"""Runs batches of steered rows through a Hugging Face model, here or on vLLM. It knows nothing of Inspect."""
