"""`tune`: search for a setting on part of a task, and confirm it on the rest."""
