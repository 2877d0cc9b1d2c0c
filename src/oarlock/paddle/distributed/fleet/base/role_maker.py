"""The role makers, which are those of 1.x."""

from oarlock.paddle.fluid.incubate.fleet.base.role_maker import PaddleCloudRoleMaker, Role, UserDefinedRoleMaker

__all__ = ["PaddleCloudRoleMaker", "Role", "UserDefinedRoleMaker"]
