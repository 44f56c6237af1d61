"""Reading what users give: lists, prompts, pairs, conversations, vector files, tasks and settings."""
