import struct
from datetime import UTC, datetime
from functools import reduce
from operator import xor
from pathlib import Path

import pytest
from pedsight.pipeline.batch.clock import time_in_name
from pedsight.pipeline.batch.gps import Fix, Route, _gpmf_fix, embedded_route, logged_route, read_fixes
from pedsight.stream.errors import InputError

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC).timestamp()


def sentence(body):
    return f"${body}*{reduce(xor, body.encode()):02X}\r\n"


def test_gopros_track(shared):
    route = embedded_route(shared / "data/clips/gopro-gps.mp4")
    assert route.position(0.5) == pytest.approx((33.1265, -117.3274), abs=1e-4)  # the file's own location tag
    assert route.start == datetime(2017, 4, 17, 17, 31, 3, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("lock", "fix"), [(3, (-33.5, 151.25, datetime(2000, 1, 3, 0, 0, 1, tzinfo=UTC).timestamp())), (0, None)]
)
def test_the_gps9_entries_of_newer_gopros(lock, fix):
    def entry(key, kind, content):
        return struct.pack(">4scBH", key, kind, 4, len(content) // 4) + content

    values = entry(b"SCAL", b"l", struct.pack(">2i", 10**7, 10**7))
    values += entry(b"GPS9", b"?", struct.pack(">7i2H", -335000000, 1512500000, 0, 0, 0, 2, 1000, 100, lock))
    assert _gpmf_fix(entry(b"DEVC", b"\0", entry(b"STRM", b"\0", values))) == fix


def test_nmea_keeps_only_valid_sentences_with_a_lock(tmp_path):
    good = sentence("GPRMC,120000.50,A,3330.000,S,07015.000,W,10.0,90.0,040326,,,A")
    log = [
        f"[1700000000]{good}",
        good.replace("3330", "3430"),
        sentence("GNRMC,120001,V,,,,,,,040326,,,N"),
        "\xff junk\n",
    ]
    (tmp_path / "a.NMEA").write_text("".join(log), encoding="latin-1")
    assert read_fixes(tmp_path / "a.NMEA") == [Fix(NOON + 0.5, -33.5, -70.25)]


def test_a_log_is_lined_up_by_time_or_else_by_its_name(tmp_path):
    points = "".join(f'<trkpt lat="50.{n}" lon="7"><time>2026-03-04T13:00:{n}0+01:00</time></trkpt>' for n in range(5))
    (log := tmp_path / "a.gpx").write_text(
        f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{points}</trkseg></trk></gpx>'
    )
    assert logged_route([log], False, NOON + 20, 10).position(5) == (50.25, 7)
    assert logged_route([log], False, NOON + 3600, 10) is None
    assert logged_route([log], True, NOON + 3600, 10).position(5) == (50.05, 7)
    log.write_text("<gpx><trk>")
    with pytest.raises(InputError, match=r"a\.gpx: not a readable GPS track"):
        read_fixes(log)


def test_no_position_is_made_up_far_from_any_fix_or_across_the_date_line():
    route = Route([Fix(0, 10, 179.9), Fix(2, 10, -179.7), Fix(100, 20, 0)], None)
    assert route.position(1) == (10, -179.9)
    assert route.position(50) is None


@pytest.mark.parametrize(
    "name",
    [
        "2026_0304_120000_001F.MP4",
        "20260304_120000_NF.mp4",
        "2026-03-04_12-00-00-front.mp4",
        "FILE260304-120000-01.MOV",
        "NO20260304-120000-7.MP4",
    ],
)
def test_times_in_dashcams_file_names(name):
    assert time_in_name(Path(name)) == NOON
    assert time_in_name(Path(name.replace("03", "13"))) is None
