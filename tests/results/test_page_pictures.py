"""The way from the oracle's mask to the results file and the drawing."""

import json
import re

import numpy as np
import pytest

from opmatrix.base.picture import Picture, Share
from opmatrix.oracle.projection import picture_of
from opmatrix.results.page.drawing import draw
from workspace import results

NONE, FEW, MANY, ALL = Share


def cells(picture):
    return {
        plane.axes: np.frombuffer(plane.shares, np.uint8).reshape([picture.bins(it) for it in plane.axes])
        for plane in picture.planes
    }


def test_a_kernels_faults_are_pictured_exactly_where_they_are(workspace):
    workspace.kernels("""
        @opmatrix.kernel("conv2d", target="tail")
        def tail(params, data, weight):
            out = right(params, data, weight)
            out[:, 3:] = 1e30
            return out

        @opmatrix.kernel("conv2d", target="scribble")
        def scribble(params, data, weight):
            out = right(params, data, weight)
            ctypes.memset(data.ctypes.data + 4 * (2 * 42 + 5 * 7 + 6), 0x7B, 4)
            return out

        @opmatrix.kernel("conv2d", target="raises")
        def raises(params, data, weight):
            raise ValueError("no")
    """)
    workspace.matrix("good, tail, scribble, raises")
    workspace.run("--matrix=m", "--matrix-results=r.jsonl").assert_outcomes(passed=1, failed=3)
    pictures = {each["target"]: each["pictures"] for each in results(workspace.path / "r.jsonl").values()}
    assert pictures["good"] == pictures["raises"] == {}
    assert list(pictures["tail"]) == ["exact", "random", "special"]

    tail = Picture.from_fields(pictures["tail"]["exact"])
    assert (tail.tensor, tail.axes, tail.shape) == ("output", "NCHW", (1, 5, 4, 5))
    assert cells(tail)[1, 2].tolist() == [[NONE] * 4] * 3 + [[ALL] * 4] * 2
    assert cells(tail)[2, 3].tolist() == [[MANY] * 5] * 4
    scribble = Picture.from_fields(pictures["scribble"]["inputs"])
    assert scribble.tensor == "data"
    assert [np.argwhere(each).tolist() for each in cells(scribble).values()] == [[[2, 5]], [[5, 6]]]

    assert workspace.command("report", "r.jsonl", "--html=r.html")[0] == 1
    page = (workspace.path / "r.html").read_text()
    assert page.count("<b>exact, random</b>: output, N 1 \xd7 C 5 \xd7 H 4 \xd7 W 5") == 1
    assert page.count('class="all" fill="#6e0b14" d="m0 54h72v36h-72z"') == 1  # 18 pixels a cell
    assert page.count("no wrong elements were recorded") == 1

    text = (workspace.path / "r.jsonl").read_text()
    for damage in ('"steps": [1, 1, 1, 1]', '"steps": [1, 2, 1, 1]'), ('"cells": "', '"cells": "AAAA'):
        workspace.write("damaged.jsonl", text.replace(*damage))
        status, _, err = workspace.command("report", "damaged.jsonl", "--html=r.html")
        assert (status, "a plane's cells" in err) == (4, True)


@pytest.mark.parametrize(
    ("shape", "index", "expected"),
    [
        ((), (), {(): ([], ALL)}),
        ((1, 1), (0, 0), {(): ([], ALL)}),
        ((1, 64), (0, 63), {(1,): ([63], ALL)}),
        ((65,), (64,), {(0,): ([32], ALL)}),
        ((65,), (63,), {(0,): ([31], MANY)}),
        ((3_000_001,), (3_000_000,), {(0,): ([45], FEW)}),
        ((1, 64, 224, 224), (0, 9, 223, 4), {(1, 2): ([9, 55], FEW), (2, 3): ([55, 1], FEW)}),
        (
            (2, 3, 4, 5, 6, 7, 8),
            (1, 2, 3, 4, 5, 6, 7),
            {(0, 1): ([1, 2], FEW), (2, 3): ([3, 4], FEW), (4, 5): ([5, 6], FEW), (5, 6): ([6, 7], FEW)},
        ),
    ],
)
def test_one_wrong_element_marks_one_cell_of_each_plane(shape, index, expected):
    wrong = np.zeros(shape, bool)
    wrong[index] = True
    picture = picture_of("output", wrong[()], "")
    found = {axes: (*np.argwhere(each).tolist(), each.max()) for axes, each in cells(picture).items()}
    assert found == expected
    assert all(len(draw(plane, picture).paths) == 1 for plane in picture.planes)


def test_a_lone_small_cell_gets_a_ring():
    wrong = np.zeros((224, 224), bool)
    wrong[100, 4] = True
    picture = picture_of("output", wrong, "HW")
    drawing = draw(picture.planes[0], picture)
    assert (drawing.paths, drawing.rings) == ({"few": "m11 75h11v3h-11z"}, [(16.5, 76.5)])


def test_noise_in_a_large_tensor_takes_little_room():
    wrong = np.random.default_rng(0).random((1024, 1024)) < 0.1
    (plane,) = picture_of("output", wrong, "MN").planes
    assert len(plane.shares) == 64 * 64
    assert len(json.dumps(plane.cells)) < 2000


def test_a_drawings_rectangles_cover_the_wrong_cells_and_no_others():
    wrong = np.random.default_rng(0).random((7, 9)) < 0.5
    wrong[3] = wrong[2]
    picture = picture_of("output", wrong, "MN")
    painted, x, y = np.zeros((7, 9), int), 0, 0
    for box in re.findall(r"m(\S+) (\S+?)h(\d+)v(\d+)", draw(picture.planes[0], picture).paths["all"]):
        right, down, wide, tall = (int(each) // 18 for each in box)
        x, y = x + right, y + down
        painted[y : y + tall, x : x + wide] += 1
    assert (painted == wrong).all()


def test_a_drawing_labels_the_edges_of_the_wrong_part():
    wrong = np.zeros((2, 200, 9), bool)
    wrong[:, 160:, 4] = True
    picture = picture_of("output", wrong, "BMN")
    drawing = draw(picture.planes[1], picture)
    assert (drawing.rows.title, sorted(drawing.rows.ticks.values())) == ("M (200)", [0, 160, 199])
    assert (drawing.columns.title, sorted(drawing.columns.ticks.values())) == ("N (9)", [0, 4, 8])
    assert drawing.paths == {"all": "m72 120h18v30h-18z"}
    assert drawing.caption == "a cell: 4 of M; all of B"
