import pytest

from tests.review.browser import chromium
from tests.review.support import World, saved_page, small_upstream, swap
from tests.support import inputs
from tests.support.run import slim_kernel


@pytest.fixture(scope="session")
def linux(tmp_path_factory):
    """Shared: copy it before changing it."""
    return slim_kernel("6.12", tmp_path_factory.mktemp("linux") / "a tree ü")


@pytest.fixture(scope="session")
def real(linux, tmp_path_factory):
    return World(inputs.upstream(), linux, tmp_path_factory.mktemp("real"))


@pytest.fixture(scope="session")
def real_patch(real):
    """1.5.7 into 6.12."""
    return real.make("--tag", "v1.5.7")


@pytest.fixture(scope="session")
def real_review(real, real_patch):
    return real.review(real_patch)


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    repo = tmp_path_factory.mktemp("upstream")
    return repo, small_upstream(repo)


@pytest.fixture(scope="session")
def small(history, linux, tmp_path_factory):
    return World(history[0], linux, tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="session")
def small_patch(small):
    return small.make("--tag", "v1.5.3", "--no-cleanups")


@pytest.fixture(scope="session")
def small_review(small, small_patch):
    return small.review(small_patch)


@pytest.fixture(scope="session")
def tampered_html(small, small_patch, tmp_path_factory):
    result = small.review(swap(small_patch, "return 42", "return 43"))
    return saved_page(result, tmp_path_factory.mktemp("tampered"))


@pytest.fixture
def tiny(toy):
    return World(toy.upstream, toy.kernel, toy.root, toy.recipe)


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def browser(started):
    """No test may leave an error in the console, or make a request."""
    started.resize(1440, 900)
    started.theme("light")
    yield started
    assert started.complaints() == []
    assert len(started.requests()) == 1 and started.requests()[0].startswith("file:")


@pytest.fixture(scope="session")
def html(real_review, tmp_path_factory):
    return saved_page(real_review, tmp_path_factory.mktemp("page"))
