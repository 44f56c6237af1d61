"""The `steered/` model provider for Inspect."""
