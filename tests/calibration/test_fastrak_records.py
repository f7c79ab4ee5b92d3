"""Reading records, and giving them times, from real captures and from damaged bytes."""

import json
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from calibration.cli import app
from calibration.fastrak.continuity import ContinuityCheck
from calibration.fastrak.history import History
from calibration.fastrak.parser import Parser
from calibration.fastrak.records import Layout, Record
from calibration.fastrak.stream import Format, Stream
from calibration.geometry.pivot import fit_tip
from calibration.settings import Board
from calibration.simulator import room
from calibration.simulator.faults import Faults
from calibration.simulator.people import People
from calibration.simulator.unit import Unit
from models.common.errors import GazelineError

ITEMS = (2, 11, 2, 1)
PERIOD_S = 1 / 120


def decode(*arguments):
    result = CliRunner().invoke(app, ["decode", *map(str, arguments)], catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def capture(shared):
    return lambda name, units: decode(
        shared / "fastrak" / f"{name}.raw", "--items", "0,2,0,0,11,1", "--units", units
    )


def test_fields_that_touch(capture):
    records = capture("static_station2", "cm")
    assert len(records) == 156
    assert records[0]["station"] == 2 and records[0]["position_mm"] == [-96.3, 82.7, 134.1]
    assert records[0]["quaternion_wxyz"] == [0.4099, 0.5756, -0.6369, -0.3083]


def test_a_real_pivot_gives_the_known_tip(capture):
    records = capture("pivot_station1", "cm")
    turns = Rotation.from_quat([x["quaternion_wxyz"] for x in records], scalar_first=True)
    stylus = fit_tip(np.array([x["position_mm"] for x in records]), turns)
    assert stylus.tip_mm == pytest.approx((-114.29, 0.60, -16.85), abs=0.01)
    assert stylus.residual_mm == pytest.approx(0.60, abs=0.01)


def test_damaged_lines_give_only_the_whole_record_at_the_end_of_one(capture):
    records = capture("dropped_bytes", "cm")
    assert len(records) == 246 + 1
    assert [-205.4, 94.6, 247.7] in [record["position_mm"] for record in records]


def test_negative_zero_is_zero(capture):
    records = capture("negative_zero", "in")
    zeros = [x for record in records for x in record["position_mm"] if x == 0]
    assert len(records) == 40 and zeros and not np.signbit(zeros).any()


def test_a_real_flip_is_flagged_from_the_eighth_record(capture):
    flags = [record["flipped"] for record in capture("hemisphere_flip", "in")]
    assert flags.index(True) == 7 and all(flags[7:14])


def erratic(positions_mm, turns=None):
    check = ContinuityCheck()
    quaternions = turns.as_quat(scalar_first=True) if turns else [(1, 0, 0, 0)] * len(positions_mm)
    pairs = zip(positions_mm.tolist(), np.array(quaternions).tolist(), strict=True)
    return [check.update(Record(1, *pair, None, None)).erratic for pair in pairs]


@given(st.integers(0, 1000), st.floats(30, 1000))
def test_random_positions_or_orientations_are_flagged(seed, spread_mm):
    chance = np.random.default_rng(seed)
    assert np.mean(erratic(chance.uniform(-spread_mm, spread_mm, (100, 3)) + 400)[16:]) > 0.95
    assert all(erratic(np.full((40, 3), 400.0), Rotation.random(40, chance))[16:])


@given(st.floats(0.1, 4), st.sampled_from([30, 120]))
def test_the_briskest_waving_is_not_taken_for_random_data(waves_hz, rate_hz):
    sideways = 200 * np.sin(2 * np.pi * waves_hz * np.arange(100) / rate_hz)
    noise = np.random.default_rng(0).normal(400, 2, (100, 3))
    assert not any(erratic(np.outer(sideways, [0, 1, 0]) + noise))


def test_a_real_probe_is_not_taken_for_random_data(capture):
    records = capture("pivot_station1", "cm") + capture("hemisphere_flip", "in")
    assert not any(record["erratic"] for record in records)


def test_decode_takes_a_list_for_each_station(tmp_path):
    path = tmp_path / "capture.raw"
    path.write_bytes(b"01    1.00   2.00  -3.00 1\r\n02k   4.00   5.00   6.00\r\n")
    first, second = decode(path, "--items", "1:2,16,1", "--items", "2,1")
    assert (first["button"], first["position_mm"]) == (True, [25.4, 50.8, -76.2])
    assert (second["button"], second["error"]) == (None, "k")


@pytest.mark.parametrize("items", ["2,x", "2,99,1", "0,1", "2,11,1"])
def test_decode_refuses_a_list_that_does_not_fit(tmp_path, items):
    (tmp_path / "a").write_bytes(b"01    1.00   2.00  -3.00\r\n")
    with pytest.raises(GazelineError, match=r"[Ii]tem|output list"):
        decode(tmp_path / "a", "--items", items)


@pytest.mark.parametrize(
    ("items", "mode"),
    [("2,4,1", "F"), ("2,11,1", "f"), ("2,4", "f"), ("2,5,6,7,1", "F"), ("52,61,16,1", "F")],
)
def test_every_form_of_record_gives_the_same_pose(items, mode):
    people = People(Board(), Faults(), restless=True)
    unit = Unit(people, Faults(), noise_mm=0)
    data = unit.receive(f"l1,0\rl2,0\nl4,0\r\n{mode}uO3,{items}\rP".encode(), 7.0)
    layout = Layout([int(item) for item in items.split(",")], mode == "f", "cm")
    [(record, _)] = Parser({3: layout}).feed(data)
    place, axes = people.receiver(3, 7.0)
    found = Rotation.from_quat(record.quaternion_wxyz, scalar_first=True).as_matrix()
    assert room.TRANSMITTER + room.TRANSMITTER_AXES @ record.position_mm == pytest.approx(
        place, abs=0.1
    )
    assert room.TRANSMITTER_AXES @ found == pytest.approx(axes, abs=1e-3)


def sent(index, binary):
    """The record of that measurement. Its binary values contain CR LF and what looks a header."""
    awkward = struct.unpack("<2f", b"\r\n\x20A01 A")
    place = [20 + index * 1.25, -index * 0.75, awkward[index % 2]]
    turn = Rotation.from_rotvec([0.3, index / 50, 1]).as_quat(scalar_first=True).tolist()
    if binary:
        body = struct.pack("<10f", *place, *turn, *place)
    else:
        body = (b"%7.2f" * 3 + b"%7.4f" * 4 + b"%7.2f" * 3) % (*place, *turn, *place)
    return b"0%d " % (index % 4 + 1) + body + b"\r\n"


def new_stream(binary=True):
    return Stream(Format(items=dict.fromkeys((1, 2, 3, 4), ITEMS), binary=binary, baud=115200))


def records_in(pieces, binary):
    stream = new_stream(binary)
    samples = [sample for piece in pieces for sample in stream.feed(piece, 0.0)]
    return [sample.record for sample in samples + stream.finish()]


@pytest.mark.parametrize("binary", [True, False])
@given(start=st.integers(0, 500), records=st.integers(0, 5), more=st.sampled_from([0, 0, 1, 7, 30]))
def test_no_loss_of_bytes_splices_a_record(binary, start, records, more):
    """Whole records' worth of loss is the hard case: the length and every column stay right."""
    whole = [sent(index, binary) for index in range(24)]
    data, size = b"".join(whole), len(whole[0])
    damaged = data[:start] + data[start + records * size + more :]
    true, found = records_in([data], binary), records_in([damaged], binary)
    assert len(true) == 24 and set(found) <= set(true)
    assert len(found) >= 24 - records - 3 and found[-1] == true[-1]


@given(noise=st.binary(max_size=200), size=st.integers(1, 100), binary=st.booleans())
def test_records_are_found_after_noise_and_in_pieces_of_any_size(noise, size, binary):
    clean = b"".join(sent(index, binary) for index in range(8))
    data = noise + clean
    pieces = [data[at : at + size] for at in range(0, len(data), size)]
    assert records_in(pieces, binary) == records_in([clean], binary)


def timed(burst_s, missing=(), stall=(0, 0)):
    """Samples by the number of their measurement, which was made at that many periods."""
    stream, samples, chance = new_stream(), [], np.random.default_rng(1)
    ready_s = np.arange(400) * PERIOD_S + 0.004 + 45 * 10 / 115200
    last_s = -1
    for read_s in np.arange(0, 3.6, burst_s):
        if not stall[0] < read_s < stall[1]:
            due = np.flatnonzero((last_s < ready_s) & (ready_s <= read_s))
            data = b"".join(sent(index, True) for index in due.tolist() if index not in missing)
            samples += stream.feed(data, read_s + chance.uniform(0, 0.001))
            last_s = read_s
    return stream, {round((x.record.position_mm[0] - 200) / 12.5): x for x in samples}


@pytest.mark.parametrize(
    ("burst_s", "stall"), [(0.001, (0, 0)), (0.016, (0, 0)), (0.016, (1, 1.7))]
)
def test_times_are_free_of_bursts_and_of_a_stalled_reader(burst_s, stall):
    stream, samples = timed(burst_s, stall=stall)
    errors_s = [sample.time_s - index * PERIOD_S for index, sample in samples.items()]
    assert len(samples) == 400 and stream.lost == 0
    assert np.abs(errors_s).max() < 0.005 and np.abs(errors_s).mean() < 0.0015


def test_lost_rounds_are_counted_and_leave_a_gap():
    stream, samples = timed(0.016, missing=range(200, 240))
    history = History()
    history.add(samples.values())
    assert stream.lost == 40
    assert samples[260].time_s == pytest.approx(260 * PERIOD_S, abs=0.003)
    assert history.at((2, 3, 4), 220 * PERIOD_S, 0.08) is None


def test_staggered_stations_are_interpolated_to_one_moment():
    history = History()
    history.add(timed(0.001)[1].values())
    found = history.at((1, 2, 3, 4), 100.5 * PERIOD_S, 0.08)
    assert found.positions_mm[:, 0] == pytest.approx([200 + 100.5 * 12.5] * 4, abs=2)
    assert found.rotations.as_rotvec()[:, 1] == pytest.approx([100.5 / 50] * 4, abs=0.005)
