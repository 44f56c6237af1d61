import os
import socket

import pytest

from inspect_steering.engine.loaded import release_engines


@pytest.fixture(autouse=True)
def _isolated(request):
    if request.node.get_closest_marker("vllm"):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these with `make test-vllm`."
        os.environ |= {
            "VLLM_CPU_OMP_THREADS_BIND": "nobind",
            "VLLM_NO_USAGE_STATS": "1",
            "VLLM_HOST_IP": "127.0.0.1",
        }


@pytest.fixture
def own_server(tmp_path):
    """A folder for a model whose server is stopped after the test."""
    yield tmp_path / "model"
    release_engines(str(tmp_path / "model"))
