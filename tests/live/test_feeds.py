import socket
from collections import Counter
from contextlib import closing

import pytest
from recordings import block, record
from watching import eventually

import tmaflow
from tmaflow.live import feeds
from tmaflow.live.addresses import Address
from tmaflow.live.senders import Senders
from tmaflow.sources.options import ReadOptions


def test_only_local_and_allowed_senders_are_admitted():
    senders = Senders(["198.51.100.0/24"], tally := Counter())
    local = ["10.1.2.3", "172.31.0.1", "192.168.0.9", "::1", "fe80::1%eth0", "::ffff:10.0.0.1"]
    assert all(map(senders.admit, [*local, "198.51.100.7"]))
    strangers = ["172.32.0.1", "2001:db8::1", *(f"203.0.113.{n}" for n in range(99))]
    assert not any(map(senders.admit, strangers))
    assert tally.total() == len(strangers) and len(tally) == 6
    assert "from 172.32.0.1, which --allow-from would admit" in next(iter(tally))
    with pytest.raises(tmaflow.InputError, match="--allow-from"):
        Senders(["radar"], tally)


@pytest.mark.parametrize("allowed", [[], ["127.0.0.1"]])
def test_a_feed_takes_nothing_from_a_stranger(monkeypatch, allowed):
    monkeypatch.setattr("tmaflow.live.senders.LOCAL_NETWORKS", ())
    feed = feeds.UdpFeed(Address("127.0.0.1", 0), ReadOptions(), None, allowed)
    with closing(feed), socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(block(record(1)), feed.address)
        eventually(lambda: feed.take() is not None if allowed else feed.tally)
        assert feed.take() is None and bool(feed.tally) != bool(allowed)


@pytest.mark.parametrize(("on_windows", "host"), [(True, "0.0.0.0"), (False, "239.1.2.3")])
def test_windows_binds_multicast_to_no_address(monkeypatch, on_windows, host):
    def refuse(address, *_, **__):
        raise tmaflow.InputError(address.host)

    monkeypatch.setattr(feeds, "ON_WINDOWS", on_windows)
    monkeypatch.setattr(feeds, "bound", refuse)
    with pytest.raises(tmaflow.InputError, match=host):
        feeds.UdpFeed(Address("239.1.2.3", 8600), ReadOptions(), None)
