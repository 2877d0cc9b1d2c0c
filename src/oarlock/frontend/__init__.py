"""What the API trees share: `paddle.fluid`, `paddle.v2` and Paddle 2 are thin layers of names over this package."""

import oarlock.ops  # noqa: F401  (registers the operators)
from oarlock import events, settings

events.dialect_needed.append(lambda: settings.current().release)
