"""What `Model` calls as it trains, evaluates and predicts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from oarlock.ir.aliases import PathLike
from oarlock.paddle.hapi.callbacks._base import Callback, CallbackList, Logs
from oarlock.paddle.hapi.callbacks._dashboards import VisualDL, WandbCallback
from oarlock.paddle.hapi.callbacks._progress import ProgBarLogger
from oarlock.paddle.hapi.callbacks._training import EarlyStopping, LRScheduler, ModelCheckpoint, ReduceLROnPlateau

if TYPE_CHECKING:
    from oarlock.paddle.hapi.model import Model

__all__ = [
    "Callback", "EarlyStopping", "LRScheduler", "ModelCheckpoint", "ProgBarLogger", "ReduceLROnPlateau", "VisualDL",
    "WandbCallback",
]  # fmt: skip

Callbacks = Callback | Sequence[Callback] | None


def config_callbacks(
    callbacks: Callbacks = None,
    model: "Model | None" = None,
    batch_size: int | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    log_freq: int = 2,
    verbose: int = 2,
    save_freq: int = 1,
    save_dir: PathLike | None = None,
    metrics: Sequence[str] | None = None,
    mode: str = "train",
) -> CallbackList:
    """Adds the logger, the checkpoints and the scheduler's steps, unless the user gave callbacks of those kinds."""
    given = list(callbacks) if isinstance(callbacks, Sequence) else [callbacks] if callbacks else []

    def lacking(*defaults: Callback) -> list[Callback]:
        return [each for each in defaults if not any(isinstance(other, type(each)) for other in given)]

    for each in given:
        if isinstance(each, EarlyStopping):
            each.save_dir = save_dir
    first = lacking(ProgBarLogger(log_freq, verbose)) if verbose else []
    listed = CallbackList([*first, *given, *lacking(ModelCheckpoint(save_freq, save_dir), LRScheduler())])
    listed.set_model(model)
    names = [] if mode == "test" else list(metrics or ())
    listed.set_params(
        {"batch_size": batch_size, "epochs": epochs, "steps": steps, "verbose": verbose, "metrics": names}
    )
    return listed
