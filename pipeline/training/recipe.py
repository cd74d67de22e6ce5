"""Everything that decides what training makes. docs/train.md explains the settings."""

from typing import Annotated, Literal

from msgspec import Meta, field

from ..contrast.boosting import Boosting
from ..contrast.settings import Features, Search
from ..contrast.trees import STAGE
from ..core.settings import Count, Pixels, Section, Share
from ..hough.settings import Voting
from ..neural.settings import Verifier, WholeFrame

TreeCount = Annotated[int, Meta(ge=0, le=16384, multiple_of=STAGE)]
Loss = Annotated[float, Meta(ge=0, le=0.5)]


class Training(Section, frozen=True):
    seed: Annotated[int, Meta(ge=0)] = 0
    held_back: Annotated[float, Meta(ge=0.05, le=0.5)] = 0.15  # share of each set, for thresholds and calibration
    frame_step: Count = 6  # neighbouring frames of a video repeat each other
    positives: Count = 48000  # windows, with augmentation
    negatives: Count = 100_000  # windows in the last round
    views: Count = 3000  # altered crops of the pictures that each round searches for negatives
    augment: Share = 0.4  # of windows and views, those whose exposure, colour and sharpness are altered
    turned_views: Share = 0.2  # upside down or on their side; 2.5 times as many for a set that omits small people
    jitter: Share = 0.6  # of the gap between windows and between levels, by which people are moved at random
    negative_overlap: Share = 0.48  # most intersection over union of a negative with a person
    rounds: Annotated[tuple[TreeCount, ...], Meta(min_length=1)] = (16, 128, 384, 768, 2048)  # trees in each
    keep_first_round: bool = True  # its trees, fitted to any background, open the cascade: they reject the most
    doubtful_people: Loss = 0.1  # share of the labels, those least like a person, left out after the second round
    doubtful_negatives: Share = 0.15  # an unlabelled window that outscores this share of people is likely a person
    floor_loss: Loss = 0.1  # share of held-back people, those who score lowest, that the cascade gives up
    early_loss: Loss = 0.06  # of the rest, the share that the cascade may reject on the way

    def __post_init__(self) -> None:
        if not all(self.rounds):
            raise ValueError("each round needs some trees")


class VerifierTraining(Section, frozen=True):
    widths: Annotated[tuple[Pixels, ...], Meta(min_length=1, max_length=5)] = (16, 32, 48, 64)  # of each stage
    extra_layers: tuple[Annotated[int, Meta(ge=0, le=8)], ...] = (0, 0, 2, 1)  # in each stage
    embedding_size: Pixels = field(default=96, name="looks")
    rounds: Annotated[int, Meta(ge=1, le=1000)] = 12
    views: Count = 30000  # searched for false proposals, in all rounds together
    people: Count = 110_000  # views around a person
    augment: Share = 0.6
    pool: Count = 300_000  # crops held in memory
    steps: Count = 36000  # of 128 crops
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 0.006
    weight_decay: Share = 0.1

    def __post_init__(self) -> None:
        if len(self.widths) != len(self.extra_layers):
            raise ValueError("widths and extra_layers must be equally long")


class FrameTraining(Section, frozen=True):
    backbone: str = "timm/mobilenetv4_conv_small.e2400_r224_in1k"  # on the Hugging Face hub, or a file; "" for none
    steps: Count = 8_000  # at most
    crops_per_picture: Count = 140  # a small set gets fewer steps
    batch: Annotated[int, Meta(ge=24, le=960, multiple_of=24)] = 96
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 8e-4
    weight_decay: Share = 0.1
    averaging: Annotated[float, Meta(ge=0, lt=1)] = 0.998  # of the weights, from step to step
    bfloat16: bool = False  # about twice as quick on a CPU that has it, and far slower on others
    hard_negatives: Count = 1  # times as often, the pictures of nobody that most fool the model in `backbone`
    fusion_views: Count = 4000  # of the held-back pictures

    def __post_init__(self) -> None:
        if self.hard_negatives > 1 and not self.continues_a_model:
            raise ValueError("hard_negatives needs a model's .npz file as the backbone")

    @property
    def continues_a_model(self) -> bool:
        """All of its whole-frame network is then the start."""
        return self.backbone.lower().endswith(".npz")


class FineTuning(Section, frozen=True):
    steps: Count = 160  # of 48 crops
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 1.5e-3
    blend: Share = 0.7  # share of the change that is kept; the rest guards against forgetting


class HoughTraining(Section, frozen=True):
    images: Count = 1000  # parts of pictures around a person, for the CRF and the codebook
    passes: Annotated[int, Meta(ge=1, le=100)] = 12
    codebook: bool = True  # learn it with the CRF, or keep the k-means centres
    matching: Share = 0.7  # least similarity at which a patch is an occurrence of a codeword
    masked: Share = 0.25  # of people, those who are partly covered, and of views, those that get such covers
    rounds: Annotated[int, Meta(ge=1, le=20)] = 4  # of finding negatives
    vote_passes: Annotated[int, Meta(ge=1, le=100)] = 8  # over the windows, in each round
    vote_codebook: bool = True  # the votes move the codebook too, whether learned or counted
    vote_penalty: Annotated[float, Meta(ge=0, le=1)] = 3e-5


class Recipe(Section, frozen=True):
    version: Literal[1] = 1
    features: Features = field(default_factory=Features)
    search: Search = field(default_factory=Search)
    boosting: Boosting = field(default_factory=Boosting)
    training: Training = field(default_factory=Training)
    verifier: Verifier | None = None  # with it, the cascade only proposes
    verifier_training: VerifierTraining = field(default_factory=VerifierTraining, name="teaching")
    whole_frame: WholeFrame | None = None  # with it, a second network looks at all of the frame
    frame_training: FrameTraining = field(default_factory=FrameTraining)
    fine_tuning: FineTuning = field(default_factory=FineTuning)
    voting: Voting | None = None  # with it, the model is a Hough detector and has no cascade
    hough_training: HoughTraining = field(default_factory=HoughTraining, name="learning")

    def __post_init__(self) -> None:
        if self.voting and self.verifier:
            raise ValueError("a model has [voting] or a [verifier], not both")
        if self.whole_frame and not self.verifier:
            raise ValueError("[whole_frame] needs a [verifier]")
