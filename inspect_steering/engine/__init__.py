"""Runs batches of steered sequences ("rows") through a Hugging Face model or vLLM, without Inspect."""
