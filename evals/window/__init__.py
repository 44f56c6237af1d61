"""What only `steering_window` knows."""
