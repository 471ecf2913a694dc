import oracle
import pytest

import trailchain as tc


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


class Read:
    """A log's trails, each as its states joined by spaces, and its account, which must add up."""

    def __init__(self, log, **options):
        self.read = tc.trails(log, **options)
        self.lists = oracle.trails_of(self.read)
        self.trails = sorted(map(" ".join, self.lists))
        self.account, self.dropped = self.read.account, self.read.account.dropped
        assert self.account.rows == self.account.kept + sum(self.dropped.values())
        assert (self.account.trails, self.account.events) == (len(self.lists), sum(map(len, self.lists)))
        assert self.read.labels[1:] == sorted({state for trail in self.lists for state in trail})

    def column(self, name):
        rows = self.read.db.execute(f"select states, {name} from {self.read.relation}")
        return {" ".join(self.read.labels[state] for state in states): value for states, value in rows}


@pytest.fixture(scope="session")
def read():
    return Read


@pytest.fixture(scope="session")
def refusal():
    def refusal(log, **options):
        with pytest.raises(tc.TrailchainError) as error:
            tc.trails(log, **options)
        return error.value.message

    return refusal
