"""What the user tells us about a camera's scene. Points are x, y in the frame's pixels; docs/scene.md has the rest."""

from typing import Annotated

from msgspec import Meta

from ..contrast.settings import Section

Coordinate = Annotated[float, Meta(ge=-1e5, le=1e5)]
Point = tuple[Coordinate, Coordinate]
Polygon = Annotated[tuple[Point, ...], Meta(min_length=3, max_length=256)]
Name = Annotated[str, Meta(min_length=1, max_length=100)]


class Ground(Section, frozen=True):
    """A camera above flat ground."""

    height: Annotated[float, Meta(gt=0, le=1000)]  # metres
    pitch: Annotated[float, Meta(gt=-90, lt=90)] = 0  # degrees below the horizontal
    fov: Annotated[float, Meta(gt=1, lt=170)] | None = None  # degrees from left to right
    calibration: str | None = None  # in place of fov: an OpenCV or ROS file
    fisheye: bool | None = None  # if that file does not say
    pitch_error: Annotated[float, Meta(ge=0, le=20)] = 0.5  # degrees, one standard deviation, with the camera's sway

    def __post_init__(self) -> None:
        if (self.fov is None) == (self.calibration is None):
            raise ValueError("give either fov or calibration")


class Sizes(Section, frozen=True):
    """An adult whose feet are on some row is growth x (row - horizon) tall. Rows are shares of the frame's height."""

    horizon: Annotated[float, Meta(ge=-100, le=1)]
    growth: Annotated[float, Meta(gt=0, le=20)]
    sway: Annotated[float, Meta(ge=0, le=1)] = 0.02  # how far the horizon may move


class Zone(Section, frozen=True):
    name: Name
    points: Polygon


class Line(Section, frozen=True):
    """Forward is from its left to its right, as seen looking along it in the picture."""

    name: Name
    points: tuple[Point, Point]

    def __post_init__(self) -> None:
        if self.points[0] == self.points[1]:
            raise ValueError("a line needs two different points")


class Vehicle(Section, frozen=True):
    corridor: Annotated[float, Meta(gt=0, le=50)] = 2.4  # metres wide, straight ahead of the camera
    warn_seconds: Annotated[float, Meta(gt=0, le=30)] = 2.5


class SceneSettings(Section, frozen=True):
    """Each may be given for a whole run, or for one source."""

    track: bool | None = None  # by default, everything but photos
    ground: Ground | None = None
    sizes: Sizes | None = None
    mask: Polygon | None = None  # where feet can be
    zones: Annotated[tuple[Zone, ...], Meta(max_length=64)] | None = None
    lines: Annotated[tuple[Line, ...], Meta(max_length=64)] | None = None
    vehicle: Vehicle | None = None

    def __post_init__(self) -> None:
        names = [one.name for one in (*(self.zones or ()), *(self.lines or ()))]
        if len(set(names)) < len(names):
            raise ValueError(f"two zones or lines are named {max(names, key=names.count)!r}")

    @property
    def needs_tracks(self) -> bool:
        return bool(self.zones or self.lines or self.vehicle)


def scene_of(*scopes: SceneSettings) -> SceneSettings:
    """Each setting from the first scope that gives it."""
    values = {name: [getattr(scope, name) for scope in scopes] for name in SceneSettings.__struct_fields__}
    return SceneSettings(**{name: next((v for v in given if v is not None), None) for name, given in values.items()})
