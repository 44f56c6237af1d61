"""The loads that steered evals put on an engine, ours against a padded batch with a hook."""
