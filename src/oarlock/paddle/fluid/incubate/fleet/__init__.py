"""The fleets of 1.x. The collective one trains; those with parameter servers can only be imported."""
