"""What can be known of a base model, its adapters and its chat template without loading weights."""
