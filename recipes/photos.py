"""COCO and Pascal VOC: photos of people in any pose, whose boxes frame what can be seen of them."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image
from sets import Example

_NO_BOXES = np.empty((0, 4))
# Widths and heights of COCO's photos, the commonest first.
_USUAL = [(640, 480), (640, 427), (640, 426), (640, 428), (640, 425), (500, 375), (500, 333), (640, 424), (640, 360)]
_SIZES = np.array(
    [size for usual in _USUAL for size in (usual, usual[::-1])]
    + [(612, 612)]
    + [size for long in (640, 500) for short in range(long, 199, -1) for size in ((long, short), (short, long))]
)
_IN_A_CROWD = 11  # labelled people, from which COCO may have marked the others as a crowd
_LOOK_ALIKES = (*range(14, 24), 27, 39, 45, 75, 77)  # animals, ties, bottles, bowls, vases and teddy bears


def _rows(labels: Path) -> np.ndarray:
    return np.array([line.split() for line in labels.read_text().splitlines()], float).reshape(-1, 5)


def _people(rows: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    boxes = rows[rows[:, 0] == 0, 1:] * np.tile(size, 2)
    boxes[:, :2] -= boxes[:, 2:] / 2
    return boxes


def coco(pictures: list[Path]) -> Iterator[Example]:
    """From labels in YOLO's format, which has no crowd flag. A crowd is the last box, and lies on whole pixels."""
    for picture in pictures:
        labels = Path(str(picture.with_suffix(".txt")).replace("/images/", "/labels/"))
        boxes = _people(_rows(labels), Image.open(picture).size)
        has_crowd = len(boxes) > 1 and np.allclose(boxes[-1], boxes[-1].round(), atol=0.002, rtol=0)
        people, crowds = (boxes[:-1], boxes[-1:]) if has_crowd else (boxes, _NO_BOXES)
        yield Example(picture.name, picture, people[people[:, 2:].min(axis=1) >= 1], crowds)


def _original_size(rows: np.ndarray) -> np.ndarray | None:
    """COCO's boxes lie on hundredths of a pixel, which few sizes can explain."""
    hundredths = rows[:, None, 1:] * np.tile(_SIZES, 2) * (200, 200, 100, 100)
    fits = (np.abs(hundredths - hundredths.round()) < (0.07, 0.07, 0.035, 0.035)).all(axis=(0, 2))
    return _SIZES[fits.argmax()] if fits.any() else None


def squeezed_coco(pictures: list[Path], labels: list[Path]) -> Iterator[Example]:
    """From a copy of 256x256 pixels whose labels have no crowds. A fifth of its plainest photos are enough."""
    by_name = {picture.stem: picture for picture in pictures}
    for index, path in enumerate(labels):
        rows = _rows(path)
        if index % 5 and not np.isin(rows[:, 0], (0, *_LOOK_ALIKES)).any():
            continue
        if (original := _original_size(rows)) is None:
            continue
        width, height = np.rint(original * 256 / np.sqrt(original.prod())).astype(int).tolist()
        people = _people(rows, (width, height))
        people = people[people[:, 2:].min(axis=1) >= 1]
        crowds = _NO_BOXES
        if len(people) >= _IN_A_CROWD:  # taken to fill the rows of all but the largest people
            small = people[people[:, 3] <= 1.5 * np.median(people[:, 3])]
            top = max(0, small[:, 1].min() - 2 * np.median(small[:, 3]))
            crowds = np.array([[0, top, width, (small[:, 1] + small[:, 3]).max() - top]])
        bgr = cv2.resize(cv2.imread(str(by_name[path.stem])), (width, height), interpolation=cv2.INTER_CUBIC)
        yield Example(f"{path.stem}.jpg", bgr, people, crowds)


def voc(pictures: list[Path]) -> Iterator[Example]:
    """People marked as difficult become ignore regions. Some copies hold other photos too, which are left out."""
    for picture in pictures:
        labels = picture.parents[1] / "Annotations" / f"{picture.stem}.xml"
        if not labels.exists():
            continue
        root = ElementTree.parse(labels).getroot()
        if not root.findtext("source/database", "").startswith("The VOC20"):
            continue
        people = [one for one in root.findall("object") if one.findtext("name") == "person"]
        corners = [[one.findtext(f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")] for one in people]
        boxes = np.array(corners, float).reshape(-1, 4) - (1, 1, 0, 0)
        boxes[:, 2:] -= boxes[:, :2]
        is_difficult = np.array([one.findtext("difficult") == "1" for one in people], bool)
        yield Example(picture.name, picture, boxes[~is_difficult], boxes[is_difficult])
