"""The reader of replies: rules, and a small entailment model for the wordings that the rules miss."""
