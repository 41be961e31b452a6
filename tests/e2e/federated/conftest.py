"""Here `rig` is on the near one of two federating Synapses, and `far` is the other."""

import pytest

from tests.support.cas import cas_provider
from tests.support.federation import federation


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    with cas_provider() as provider:
        sign_on = {"cas_config": {"server_url": provider}, "no_proxy_hosts": ["127.0.0.1"]}
        with federation(tmp_path_factory.mktemp("federation"), far_overrides=sign_on) as both:
            yield both


@pytest.fixture
def homeserver(servers):
    servers[0].start()  # The test before may have left it stopped.
    return servers[0]


@pytest.fixture
def far(servers):
    servers[1].start()
    return servers[1]
