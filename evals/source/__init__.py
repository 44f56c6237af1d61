"""What only `steering_source` knows."""
