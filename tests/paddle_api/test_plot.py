import sys
from unittest import mock

import pytest
from PIL import Image

from oarlock.paddle.utils import Ploter


@pytest.fixture(autouse=True)
def enabled(monkeypatch):
    monkeypatch.delenv("DISABLE_PLOT", raising=False)


@pytest.fixture
def pyplot(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", mock.Mock())
    return sys.modules["matplotlib.pyplot"]


def test_curves_with_points_are_drawn_and_shown(pyplot, monkeypatch):
    display = mock.Mock()
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    ploter = Ploter("train", "empty", "test")
    ploter.append("empty", 0, 9)
    ploter.reset()
    for point in [("test", 1, 0.7), ("train", 0, 0.5), ("train", 1, 0.25)]:
        ploter.append(*point)
    ploter.plot()
    assert pyplot.plot.call_args_list == [mock.call([0, 1], [0.5, 0.25]), mock.call([1], [0.7])]
    pyplot.legend.assert_called_once_with(["train", "test"], loc="upper left")
    display.display.assert_called_once_with(pyplot.gcf())
    with pytest.raises(ValueError, match="no curve 'other'"):
        ploter.append("other", 0, 0)


def test_without_ipython_training_goes_on(pyplot, monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython.display", None)
    with pytest.warns(UserWarning, match="give it a path"):
        Ploter("train").plot()


def test_matplotlib_is_needed_unless_plots_are_disabled(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        Ploter("train")
    monkeypatch.setenv("DISABLE_PLOT", "True")
    Ploter("train").plot(tmp_path / "cost.png")
    assert not list(tmp_path.iterdir())


def test_a_picture_is_saved(tmp_path):
    pytest.importorskip("matplotlib").use("Agg")
    ploter = Ploter("train")
    ploter.append("train", 0, 1.0)
    ploter.append("train", 1, 0.5)
    ploter.plot(tmp_path / "cost.png")
    with Image.open(tmp_path / "cost.png") as saved:
        assert (0x1F, 0x77, 0xB4) in {color for _, color in saved.convert("RGB").getcolors(1 << 16)}
