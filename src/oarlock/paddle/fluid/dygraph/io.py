"""The endings of the files that `paddle.jit.save` writes. `TranslatedLayer` is found here too."""

INFER_MODEL_SUFFIX = ".pdmodel"
INFER_PARAMS_SUFFIX = ".pdiparams"
INFER_PARAMS_INFO_SUFFIX = ".pdiparams.info"
