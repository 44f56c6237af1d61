"""What only `steering_in_context` knows."""
