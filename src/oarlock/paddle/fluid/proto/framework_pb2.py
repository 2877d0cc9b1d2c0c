"""The messages with which programs read a saved model or a tensor's header themselves."""

from oarlock.ir.attributes import AttrType as _AttrType
from oarlock.ir.messages import messages as _messages
from oarlock.ir.types import VarType as _VarType

ProgramDesc, BlockDesc, OpDesc = _messages().ProgramDesc, _messages().BlockDesc, _messages().OpDesc
VarDesc, VarType, Version = _messages().VarDesc, _messages().VarType, _messages().Version


def _nest(owner: type, **members: object) -> None:
    for name, member in members.items():
        setattr(owner, name, member)


_nest(VarType, TensorDesc=_messages().TensorDesc, LoDTensorDesc=_messages().LoDTensorDesc)
_nest(VarType, **{kind.name: kind.value for kind in _VarType})
_nest(OpDesc, Attr=_messages().Attr, Var=_messages().Slot)
globals().update({kind.name: kind.value for kind in _AttrType})
