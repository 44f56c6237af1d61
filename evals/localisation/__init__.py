"""What only `steering_localisation` knows."""
