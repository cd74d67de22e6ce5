import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pedsight.stream.feed import BURST, Feed
from pedsight.stream.messages import Frame
from pedsight.stream.sources.choose import open_source
from pedsight.stream.sources.settings import SourceSettings


def camera_feed():
    return Feed(open_source(SourceSettings(address="rtsp://127.0.0.1:1/never-opened")), None, range(4))


def capture(feed, stamp, at):
    slot = feed.free.pop() if feed.free else None
    feed.lent |= {slot} - {None}
    frame = Frame(0, stamp, at, slot=slot, dropped="backlog" if slot is None else None)
    feed.arrive(frame)
    return frame


@given(st.lists(st.tuples(st.sampled_from(["capture", "start", "finish", "fail"]), st.integers(0, 9)), max_size=200))
def test_whatever_happens_each_frame_comes_out_once_in_order_and_each_slot_comes_back(events):
    feed, working, out = camera_feed(), [], []
    for event, number in [*events, *[("start", 0)] * 4, *[("finish", 0)] * 4]:
        if event == "capture":
            capture(feed, feed.captured / 30, time.time())
        elif event == "start":
            working += filter(None, [feed.next_for_work()])
        elif working and event == "finish":
            feed.finish(working.pop(number % len(working)))
        elif working:
            feed.drop(working.pop(number % len(working)), "worker failed")
        for frame, record, _ in feed.in_order():
            feed.release(frame)
            out.append(record["frame"])
        assert len(feed.waiting) <= BURST
    assert out == list(range(feed.captured))
    assert feed.captured == feed.processed + feed.dropped.total()
    assert sorted(feed.free) == [0, 1, 2, 3]


def test_time_runs_on_when_a_cameras_clock_restarts_or_jumps():
    feed = camera_feed()
    stamps_and_arrivals = [(0, 100), (0.1, 100.13), (0, 110.13), (0.1, 110.2), (9000, 110.3), (9000.1, 110.4)]
    times = [capture(feed, *pair).time for pair in stamps_and_arrivals]
    assert [after - before for before, after in pairwise(times)] == pytest.approx([0.1, 10, 0.1, 0.1, 0.1])


def test_a_frame_that_cannot_make_its_budget_is_skipped_but_never_two_in_a_row():
    feed = camera_feed()
    feed.stage_seconds["detect"] = 0.15
    capture(feed, 0, time.time() - 0.1)
    assert feed.next_for_work() is None
    assert capture(feed, 1, time.time() - 0.1) is feed.next_for_work()
    assert [record["reason"] for _, record, _ in feed.in_order()] == ["too old"]


@pytest.mark.parametrize(("work", "examined"), [(0.001, 0), (0.1, 1)])
def test_a_burst_is_kept_only_while_the_detector_is_quick_enough_for_it(work, examined):
    feed = camera_feed()
    feed.stage_seconds["detect"] = work
    burst = [capture(feed, stamp, time.time() + 0.02) for stamp in (0, 0.03)]
    assert feed.next_for_work() is burst[examined]
