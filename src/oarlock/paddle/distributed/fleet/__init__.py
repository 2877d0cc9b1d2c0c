"""`paddle.distributed.fleet`, whose functions are the methods of one object."""

from oarlock.paddle.distributed.fleet import base
from oarlock.paddle.distributed.fleet._fleet import Fleet
from oarlock.paddle.distributed.fleet._strategy import DistributedStrategy
from oarlock.paddle.distributed.fleet.base.role_maker import *

fleet = Fleet()
init, distributed_model, distributed_optimizer = fleet.init, fleet.distributed_model, fleet.distributed_optimizer
rank = worker_index = fleet.worker_index
nranks = world_size = worker_num = fleet.worker_num
is_first_worker, is_worker, is_server = fleet.is_first_worker, fleet.is_worker, fleet.is_server
worker_endpoints, barrier_worker = fleet.worker_endpoints, fleet.barrier_worker
init_worker, stop_worker = fleet.init_worker, fleet.stop_worker
init_server, run_server = fleet.init_server, fleet.run_server
save_persistables, save_inference_model = fleet.save_persistables, fleet.save_inference_model
