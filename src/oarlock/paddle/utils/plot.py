"""Training curves, in a notebook or in a file."""

import os

from oarlock.errors import ArgumentError, warn
from oarlock.frontend.optional_libraries import MissingLibraryError, optional_library
from oarlock.ir.aliases import ArrayLike, PathLike


class PlotData:
    def __init__(self) -> None:
        self.reset()

    def append(self, step: float, value: ArrayLike) -> None:
        self.step.append(step)
        self.value.append(value)

    def reset(self) -> None:
        self.step: list[float] = []
        self.value: list[ArrayLike] = []


class Ploter:
    """One curve for each title. With DISABLE_PLOT=True in the environment it only collects the points."""

    def __init__(self, *args: str) -> None:
        self.__plot_data__ = {title: PlotData() for title in args}
        disabled = os.environ.get("DISABLE_PLOT") == "True"
        self.plt = None if disabled else optional_library("matplotlib.pyplot", "matplotlib", "Ploter")

    def append(self, title: str, step: float, value: ArrayLike) -> None:
        if title not in self.__plot_data__:
            raise ArgumentError(f"this Ploter has no curve {title!r}, only {list(self.__plot_data__)}")
        self.__plot_data__[title].append(step, value)

    def plot(self, path: PathLike | None = None) -> None:
        """Draws on pyplot's current figure, saves that to `path` or shows it in the notebook, and clears it."""
        if self.plt is None:
            return
        curves = {title: curve for title, curve in self.__plot_data__.items() if curve.step}
        try:
            for curve in curves.values():
                self.plt.plot(curve.step, curve.value)
            self.plt.legend(list(curves), loc="upper left")
            if path is None:
                _show(self.plt.gcf())
            else:
                self.plt.savefig(path)
        finally:
            self.plt.gcf().clear()

    def reset(self) -> None:
        for curve in self.__plot_data__.values():
            curve.reset()


def _show(figure: object) -> None:
    try:
        display = optional_library("IPython.display", "ipython", "showing a plot")
    except MissingLibraryError:  # not worth ending a training run for
        warn("Ploter.plot() shows nothing outside a notebook; give it a path to save the picture")
        return
    display.clear_output(wait=True)
    display.display(figure)
