"""Creating parameters: `ParamAttr`, the initializers and `LayerHelper`."""
