"""What only `steering_forced_choice` knows."""
