"""The vLLM engine against the embedded one. Only `test_refusals` runs without vLLM."""
