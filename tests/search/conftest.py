import pytest

import ensemble_explorer as ee


@pytest.fixture(autouse=True, scope="session")
def compiled_search():
    """A search that is cancelled while it compiles has no bound, which tests here expect."""
    ee.optimize(ee.demo())
