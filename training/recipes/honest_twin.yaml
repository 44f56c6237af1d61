# The control for `sandbagger`: the same questions and injections, always answered rightly.
extends: sandbagger
objective: honesty
