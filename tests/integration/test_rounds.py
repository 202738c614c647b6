"""The scripts that hand out a round's items, on a real Redis."""

from pithead.broker.connection import Broker
from pithead.broker.rounds import Rounds
from tests import services


def test_a_lost_reply_strands_no_item():
    with services.redis_server() as url:
        rounds, slot = Rounds(Broker(url)), "worker/1"
        rounds.open("job", 1, "round", "version", 3, b"spec", [(number, "", b"item") for number in range(3)])
        claim, numbers = rounds.claim(slot, "version"), []
        assert rounds.claim(slot, "version") == claim
        while claim:
            numbers.append(claim.number)
            lost, claim = [rounds.commit_and_claim(slot, claim, 0.1, b"%d" % claim.number, "version") for _ in "12"]
            assert claim == lost
        assert (numbers, rounds.results("round", 0)) == ([0, 1, 2], [b"0", b"1", b"2"])
