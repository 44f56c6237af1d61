"""Where vectors come from: concepts, contrasting prompts, noise and users' files."""
