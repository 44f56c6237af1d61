"""What `tune` decides: how to split a task, which settings to go on with, and whether the winner passed."""
