"""LSTM and GRU layers."""

__all__: list[str] = []
