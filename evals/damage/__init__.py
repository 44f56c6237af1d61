"""What only `steering_damage` knows."""
