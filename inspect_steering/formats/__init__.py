"""What we store or send. `migrations.py` reads what earlier releases stored."""
