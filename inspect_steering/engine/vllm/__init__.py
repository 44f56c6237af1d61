"""The engine that runs on vLLM. Only `server` and `worker` import vLLM, in processes of their own."""
