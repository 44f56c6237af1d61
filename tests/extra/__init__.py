"""A task that is added as docs/adding-a-task.md says, and that test_registry.py registers."""
