"""The optimizer engine: the base class and its state, clipping, weight decay and learning-rate schedules."""
