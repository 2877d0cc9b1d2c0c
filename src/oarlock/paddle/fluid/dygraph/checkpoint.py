"""Reading what `save_dygraph` wrote."""

import re
from pathlib import Path
from typing import Any

from oarlock.errors import MissingFileError
from oarlock.storage import folder, state_file
from oarlock.storage.source import opened

_NAME_TABLE = "StructuredToParameterName@@"


def load_dygraph(model_path: Any, keep_name_table: bool = False) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """The weights and the optimizer's state, as dicts of arrays. Either is None if its file is absent."""
    prefix = Path(re.sub(r"\.(pdparams|pdopt)$", "", str(folder.as_path(model_path))))

    def read(path: Path) -> dict[str, Any] | None:
        if not path.exists():
            return None
        with opened(path) as source:
            state = state_file.read_all(source)
        return {key: value for key, value in state.items() if keep_name_table or key != _NAME_TABLE}

    with folder.reading(prefix.parent) as locate:
        weights, optimizer = (read(locate(prefix.name + suffix)) for suffix in (".pdparams", ".pdopt"))
    if weights is None and optimizer is None:
        raise MissingFileError(f"there is no file {prefix}.pdparams")
    return weights, optimizer
