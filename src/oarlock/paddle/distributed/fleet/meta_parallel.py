"""The layers of model and pipeline parallelism, which raise an error."""

from oarlock.paddle.distributed._unsupported import needs

ColumnParallelLinear = needs("model parallelism", "ColumnParallelLinear")
ParallelCrossEntropy = needs("model parallelism", "ParallelCrossEntropy")
RowParallelLinear = needs("model parallelism", "RowParallelLinear")
TensorParallel = needs("model parallelism", "TensorParallel")
VocabParallelEmbedding = needs("model parallelism", "VocabParallelEmbedding")
get_rng_state_tracker = needs("model parallelism", "get_rng_state_tracker")
model_parallel_random_seed = needs("model parallelism", "model_parallel_random_seed")
LayerDesc = needs("pipeline parallelism", "LayerDesc")
PipelineLayer = needs("pipeline parallelism", "PipelineLayer")
PipelineParallel = needs("pipeline parallelism", "PipelineParallel")
SharedLayerDesc = needs("pipeline parallelism", "SharedLayerDesc")
ShardingParallel = needs("sharding", "ShardingParallel")
