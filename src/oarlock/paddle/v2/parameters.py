"""The parameters of a network, by name."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError, MismatchError, RunError
from oarlock.interrupts import Hold, uninterrupted
from oarlock.paddle.v2 import _flags
from oarlock.paddle.v2._files import FileLike, read_from, write_to
from oarlock.paddle.v2._graph import graph
from oarlock.paddle.v2._layer import Layers
from oarlock.paddle.v2._machine import GradientMachine
from oarlock.paddle.v2._parameter_store import ParameterStore
from oarlock.paddle.v2.attr import UNIFORM
from oarlock.paddle.v2.topology import Topology
from oarlock.runtime.lod_tensor import LoDTensor
from oarlock.storage import v2_archive
from oarlock.storage.v2_messages import ModelConfig, ParameterConfig
from oarlock.storage.weights import no_match, some

__all__ = ["Parameters", "create"]


class Parameters:
    """Maps parameter names to NumPy arrays. An array has the shape of its `dims`, but is flat once a trainer uses it.

    Differs: One that was never set has its initial value, where v2 gave whatever was in memory. Trainers that are given
    the same Parameters share them; in v2 only the first one's could be read or saved. Each method that takes a file
    also takes a path.
    """

    def __init__(self) -> None:
        self._configs: dict[str, ParameterConfig] = {}
        self._values: dict[str, np.ndarray] = {}  # those that no trainer has
        self._store = ParameterStore()
        self._gradients: Mapping[str, Sequence[LoDTensor]] = {}  # of the last batch

    @property
    def __param_conf__(self) -> dict[str, ParameterConfig]:
        return self._configs

    def __append_config__(self, param_conf: ParameterConfig) -> None:
        if param_conf.name in self._configs:
            raise ArgumentError(f"there is already a parameter '{param_conf.name}'")
        self._configs[param_conf.name] = param_conf

    def update_param_conf(self, model_config: ModelConfig) -> None:
        self._require_fit({each.name: each.size for each in model_config.parameters})
        for config in model_config.parameters:
            self._configs[config.name] = config
            if config.name in self._values:
                self._values[config.name] = self._values[config.name].reshape(self.get_shape(config.name))

    def _require_fit(self, sizes: Mapping[str, int]) -> None:
        for name, size in sizes.items():
            if name in self and self._configs[name].size != size:
                given = f"{list(self.get_shape(name))}, or {self._configs[name].size:,} values"
                raise MismatchError(f"the parameter '{name}' is {given}, but the network needs {size:,}")

    def append_gradient_machine(self, gradient_machine: GradientMachine) -> None:
        """Makes the machine share these values, so that its updates show here."""
        self.update_param_conf(gradient_machine.topology.proto())
        gradient_machine.store = self._store
        self._store.add(gradient_machine.topology.shapes, self.get)
        self._values = {name: each for name, each in self._values.items() if name not in self._store.shapes}

    def keys(self) -> list[str]:
        return list(self._configs)

    names = keys

    def has_key(self, key: str) -> bool:
        return key in self._configs

    __contains__ = has_key

    def __iter__(self) -> Iterator[str]:
        return iter(self._configs)

    def __len__(self) -> int:
        return len(self._configs)

    def get_shape(self, key: str) -> tuple[int, ...]:
        if key not in self._configs:
            raise ArgumentError(f"there is no parameter {key!r}", f"There are {some(self.keys())}.")
        return tuple(self._configs[key].dims or (1, self._configs[key].size))

    def __getitem__(self, key: str) -> np.ndarray:
        shape = self.get_shape(key)
        if key in self._store.shapes:
            return self._store.read(key)
        if key not in self._values:
            self._values[key] = _initial(self._configs[key]).reshape(shape)
        return self._values[key]

    def __setitem__(self, key: str, value: np.ndarray) -> None:
        self._require_shape(key, value)
        self._keep(key, np.array(value, np.float32))

    def _require_shape(self, key: str, value: np.ndarray) -> None:
        if not isinstance(value, np.ndarray):
            raise ArgumentTypeError(f"the value of '{key}' must be a NumPy array, but got {type(value).__name__}")
        if value.shape != self.get_shape(key):
            raise MismatchError(f"the parameter '{key}' is {list(self.get_shape(key))}, but got {list(value.shape)}")

    def _keep(self, key: str, value: np.ndarray) -> None:
        if key in self._store.shapes:
            self._store.write(key, value)
        else:
            self._values[key] = value.reshape(self.get_shape(key))

    def get(self, parameter_name: str) -> np.ndarray:
        return self[parameter_name]

    def set(self, parameter_name: str, value: np.ndarray) -> None:
        self[parameter_name] = value

    def get_grad(self, key: str) -> np.ndarray:
        """Returns the parameter's gradient for the last batch, as a flat array."""
        self.get_shape(key)
        if key not in self._store.shapes:
            raise RunError(f"'{key}' has no gradient, because no trainer has it")
        whole = np.zeros(self._store.shapes[key], np.float32)
        if key in self._gradients:
            *rows, values = map(np.array, self._gradients[key])
            whole[tuple(rows)] = values
        return whole.reshape(-1)

    def serialize(self, name: str, f: FileLike) -> None:
        write_to(f, lambda file: v2_archive.write_values(file, self[name]))

    def deserialize(self, name: str, f: FileLike) -> None:
        count = int(np.prod(self.get_shape(name)))
        values = read_from(f, lambda file, where: v2_archive.read_values(bytearray(file.read()), name, count, where))
        self._keep(name, values)

    def to_tar(self, f: FileLike) -> None:
        self._archive(f, self.get)

    @uninterrupted
    def _archive(self, f: FileLike, values_of: Callable[[str], np.ndarray]) -> None:
        if not self._configs:
            raise ArgumentError("there is nothing to save: these Parameters hold none")
        write_to(f, lambda file: v2_archive.write_archive(file, list(self._configs.values()), values_of))

    @staticmethod
    def from_tar(f: FileLike) -> "Parameters":
        found = Parameters()
        for config, values in read_from(f, v2_archive.read_archive):
            found.__append_config__(config)
            found._keep(config.name, values)
        return found

    def init_from_tar(self, f: FileLike, exclude_params: Sequence[str] = ()) -> None:
        """Loads the parameters that both the archive and this object have. If one does not fit, nothing changes."""
        saved = Parameters.from_tar(f)
        shared = [name for name in saved if name in self and name not in exclude_params]
        for name in shared:
            self._require_shape(name, saved[name])
        if not shared:
            wanted = [name for name in self if name not in exclude_params]
            raise no_match(saved.keys(), wanted, "the archive", "the network")
        with Hold() as hold:
            hold.begin()
            for name in shared:
                self._keep(name, saved[name])


def _initial(config: ParameterConfig) -> np.ndarray:
    """Draws a parameter's initial value.

    The generator is seeded by the name too, so the order of drawing does not matter. Seed 0 means a random seed.
    """
    seed = _flags.number("seed", 1)
    generator = np.random.default_rng([abs(seed), zlib.crc32(config.name.encode())] if seed else None)
    if config.initial_strategy == UNIFORM:
        unit = generator.random(config.size, np.float32) * 2 - 1
    else:
        unit = generator.standard_normal(config.size, np.float32)
    return unit * np.float32(config.initial_std) + np.float32(config.initial_mean)


def create(layers: Layers) -> Parameters:
    """Makes the parameters that these output layers need."""
    made = Parameters()
    made.update_param_conf(Topology(layers).proto())
    for name in made:
        if name in graph().initializers:
            made[name] = graph().initializers[name](name)
    return made
