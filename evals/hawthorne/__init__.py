"""What only `steering_hawthorne` knows."""
