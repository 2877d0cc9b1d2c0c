"""Records a small program's ATen calls, to run them as one native call."""
