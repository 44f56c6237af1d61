"""What only `steering_brevity` knows."""
