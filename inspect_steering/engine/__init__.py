"""Runs batches of steered rows through a Hugging Face model. It knows nothing of Inspect."""
