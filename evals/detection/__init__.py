"""What only `steering_detection` knows."""
