"""What only `steering_side_effects` knows."""
