"""The role makers, which are those of 1.x."""

from oarlock.frontend.fleet.roles import PaddleCloudRoleMaker, Role, UserDefinedRoleMaker

__all__ = ["PaddleCloudRoleMaker", "Role", "UserDefinedRoleMaker"]
