"""Our engine against a padded batch with a hook, on workloads ("loads") that are typical of steered evals."""
