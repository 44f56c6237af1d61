"""What only `steering_elicitation` knows."""
