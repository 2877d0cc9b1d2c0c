"""`paddle.distributed.fleet`, whose functions are the methods of one object."""

from oarlock.paddle.distributed.fleet import base, meta_parallel, utils
from oarlock.paddle.distributed.fleet._fleet import Fleet
from oarlock.paddle.distributed.fleet._strategy import DistributedStrategy
from oarlock.paddle.distributed.fleet.base.role_maker import *
from oarlock.paddle.distributed.fleet.base.topology import HybridCommunicateGroup

fleet = Fleet()
init, distributed_model, distributed_optimizer = fleet.init, fleet.distributed_model, fleet.distributed_optimizer
rank = worker_index = fleet.worker_index
nranks = world_size = worker_num = fleet.worker_num
is_first_worker, is_worker, is_server = fleet.is_first_worker, fleet.is_worker, fleet.is_server
worker_endpoints, barrier_worker = fleet.worker_endpoints, fleet.barrier_worker
init_worker, stop_worker = fleet.init_worker, fleet.stop_worker
init_server, run_server = fleet.init_server, fleet.run_server
save_persistables, save_inference_model = fleet.save_persistables, fleet.save_inference_model
local_rank = rank_in_node = fleet.local_rank
node_num, distributed_scaler = fleet.node_num, fleet.distributed_scaler
get_hybrid_communicate_group = fleet.get_hybrid_communicate_group
