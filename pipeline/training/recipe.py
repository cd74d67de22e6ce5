"""Everything that decides what training makes. The defaults are the preset `fast`; docs/train.md explains them."""

from typing import Annotated, Literal

from msgspec import Meta, field

from ..contrast.boosting import Boosting
from ..contrast.settings import Features, Search, Section, Share
from ..contrast.trees import STAGE

Count = Annotated[int, Meta(ge=1, le=1_000_000)]
TreeCount = Annotated[int, Meta(ge=0, le=16384, multiple_of=STAGE)]
Loss = Annotated[float, Meta(ge=0, le=0.5)]


class Training(Section, frozen=True):
    seed: Annotated[int, Meta(ge=0)] = 0
    held_back: Annotated[float, Meta(ge=0.05, le=0.5)] = 0.15  # share of each set, for thresholds and calibration
    frame_step: Count = 6  # neighbouring frames of a video repeat each other
    positives: Count = 36000  # windows, with augmentation
    negatives: Count = 80000  # windows in the last round
    views: Count = 4000  # altered crops of the pictures that each round searches for negatives
    augment: Share = 0.4  # of windows and views, those whose exposure, colour and sharpness are altered
    turned_views: Share = 0.2  # upside down or on their side; 2.5 times as many for a set that omits small people
    jitter: Share = 0.6  # of the gap between windows and between levels, by which people are moved at random
    negative_overlap: Share = 0.48  # most intersection over union of a negative with a person
    rounds: Annotated[tuple[TreeCount, ...], Meta(min_length=1)] = (32, 128, 256, 512, 1536)  # trees in each
    doubtful_people: Loss = 0.03  # share of the labels, those least like a person, left out after the second round
    doubtful_negatives: Share = 0.15  # an unlabelled window that outscores this share of people is likely a person
    floor_loss: Loss = 0.1  # share of held-back people, those who score lowest, that the cascade gives up
    early_loss: Loss = 0.06  # of the rest, the share that the cascade may reject on the way

    def __post_init__(self) -> None:
        if not all(self.rounds):
            raise ValueError("each round needs some trees")


class Recipe(Section, frozen=True):
    version: Literal[1] = 1
    features: Features = field(default_factory=Features)
    search: Search = field(default_factory=Search)
    boosting: Boosting = field(default_factory=Boosting)
    training: Training = field(default_factory=Training)
