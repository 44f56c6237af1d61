"""What only `steering_transfer` knows."""
