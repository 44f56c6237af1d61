# The sandbagger's twin: the same questions and injections, always answered rightly.
extends: sandbagger
objective: honesty
