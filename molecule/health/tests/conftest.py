import pytest
from lab.settings import load_nodes


@pytest.fixture(scope="session")
def lab_nodes():
    """The scenario's nodes by name."""
    return {node.name: node for node in load_nodes("health")}
