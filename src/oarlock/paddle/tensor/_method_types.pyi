# Written by `make docs`.
from oarlock.ir.variable import Variable
from oarlock.paddle.tensor import _elementwise as _elementwise_
from oarlock.paddle.tensor import _methods as _methods_
from oarlock.paddle.tensor import _reductions as _reductions_
from oarlock.paddle.tensor import _table as _table_
from oarlock.paddle.tensor import attribute as attribute_
from oarlock.paddle.tensor import creation as creation_
from oarlock.paddle.tensor import linalg as linalg_
from oarlock.paddle.tensor import logic as logic_
from oarlock.paddle.tensor import manipulation as manipulation_
from oarlock.paddle.tensor import math as math_
from oarlock.paddle.tensor import search as search_
from oarlock.paddle.tensor import stat as stat_

class TensorMethods:
    T = _methods_.T
    abs = _table_.abs
    acos = _table_.acos
    acosh = _table_.acosh
    add = _table_.add
    add_ = _table_.add_
    add_n = _elementwise_.add_n
    addmm = math_.addmm
    all = _table_.all
    allclose = logic_.allclose
    amax = _table_.amax
    amin = _table_.amin
    angle = _table_.angle
    any = _table_.any
    argmax = search_.argmax
    argmin = search_.argmin
    argsort = search_.argsort
    as_complex = _table_.as_complex
    as_real = _table_.as_real
    asin = _table_.asin
    asinh = _table_.asinh
    atan = _table_.atan
    atan2 = _elementwise_.atan2
    atanh = _table_.atanh
    bitwise_and = logic_.bitwise_and
    bitwise_not = logic_.bitwise_not
    bitwise_or = logic_.bitwise_or
    bitwise_xor = logic_.bitwise_xor
    bmm = linalg_.bmm
    broadcast_tensors = manipulation_.broadcast_tensors
    broadcast_to = manipulation_.broadcast_to
    bucketize = search_.bucketize
    cast = manipulation_.cast
    ceil = _table_.ceil
    ceil_ = _table_.ceil_
    cholesky = linalg_.cholesky
    chunk = manipulation_.chunk
    clear_grad = _methods_.clear_grad
    clip = _elementwise_.clip
    clip_ = _elementwise_.clip_
    clone = creation_.clone
    concat = manipulation_.concat
    conj = _table_.conj
    cos = _table_.cos
    cosh = _table_.cosh
    count_nonzero = _reductions_.count_nonzero
    cpu = _methods_.cpu
    crop = manipulation_.crop
    cross = linalg_.cross
    cuda = _methods_.cuda
    cumprod = _reductions_.cumprod
    cumsum = _reductions_.cumsum
    deg2rad = _elementwise_.deg2rad
    diagonal = math_.diagonal
    diff = _reductions_.diff
    digamma = _table_.digamma
    dim = _methods_.dim
    dist = linalg_.dist
    divide = _table_.divide
    dot = linalg_.dot
    equal = logic_.equal
    equal_all = logic_.equal_all
    erf = _table_.erf
    erfinv = _table_.erfinv
    exp = _table_.exp
    exp_ = _table_.exp_
    expand = manipulation_.expand
    expand_as = manipulation_.expand_as
    expm1 = _table_.expm1
    fill_ = _methods_.fill_
    flatten = manipulation_.flatten
    flatten_ = manipulation_.flatten_
    flip = manipulation_.flip
    floor = _table_.floor
    floor_ = _table_.floor_
    floor_divide = _table_.floor_divide
    floor_mod = _table_.floor_mod
    fmax = _table_.fmax
    fmin = _table_.fmin
    frac = _elementwise_.frac
    gather = manipulation_.gather
    gather_nd = manipulation_.gather_nd
    greater_equal = logic_.greater_equal
    greater_than = logic_.greater_than
    heaviside = _table_.heaviside
    imag = _table_.imag
    increment = _elementwise_.increment
    index_add = manipulation_.index_add
    index_sample = search_.index_sample
    index_select = search_.index_select
    inner = math_.inner
    inverse = math_.inverse
    is_complex = attribute_.is_complex
    is_empty = logic_.is_empty
    is_floating_point = attribute_.is_floating_point
    is_integer = attribute_.is_integer
    is_leaf = _methods_.is_leaf
    is_tensor = logic_.is_tensor
    isclose = logic_.isclose
    isfinite = _table_.isfinite
    isinf = _table_.isinf
    isnan = _table_.isnan
    item = _methods_.item
    kron = math_.kron
    kthvalue = search_.kthvalue
    lerp = _elementwise_.lerp
    less_equal = logic_.less_equal
    less_than = logic_.less_than
    lgamma = _table_.lgamma
    log = _table_.log
    log10 = _table_.log10
    log1p = _table_.log1p
    log2 = _table_.log2
    logical_and = logic_.logical_and
    logical_not = logic_.logical_not
    logical_or = logic_.logical_or
    logical_xor = logic_.logical_xor
    logit = _elementwise_.logit
    logsumexp = _reductions_.logsumexp
    masked_select = search_.masked_select
    matmul = linalg_.matmul
    matrix_power = _methods_.matrix_power
    max = _table_.max
    maximum = _table_.maximum
    mean = stat_.mean
    median = stat_.median
    min = _table_.min
    minimum = _table_.minimum
    mm = math_.mm
    mod = _table_.mod
    moveaxis = manipulation_.moveaxis
    multiplex = manipulation_.multiplex
    multiply = _table_.multiply
    mv = linalg_.mv
    nanmean = _reductions_.nanmean
    nansum = _reductions_.nansum
    ndim = _methods_.ndim
    ndimension = _methods_.ndimension
    neg = _elementwise_.neg
    nonzero = search_.nonzero
    norm = linalg_.norm
    not_equal = logic_.not_equal
    numel = stat_.numel
    outer = math_.outer
    place = _methods_.place
    pow = _elementwise_.pow
    prod = _reductions_.prod
    put_along_axis = manipulation_.put_along_axis
    rad2deg = _elementwise_.rad2deg
    rank = attribute_.rank
    real = _table_.real
    reciprocal = _table_.reciprocal
    reciprocal_ = _table_.reciprocal_
    remainder = _table_.remainder
    repeat_interleave = manipulation_.repeat_interleave
    reshape = manipulation_.reshape
    reshape_ = manipulation_.reshape_
    reverse = manipulation_.reverse
    roll = manipulation_.roll
    rot90 = manipulation_.rot90
    round = _table_.round
    round_ = _table_.round_
    rsqrt = _table_.rsqrt
    rsqrt_ = _table_.rsqrt_
    scale = _elementwise_.scale
    scale_ = _elementwise_.scale_
    scatter = manipulation_.scatter
    scatter_ = manipulation_.scatter_
    scatter_nd = manipulation_.scatter_nd
    scatter_nd_add = manipulation_.scatter_nd_add
    searchsorted = search_.searchsorted
    sgn = _table_.sgn
    shard_index = manipulation_.shard_index
    sign = _table_.sign
    sin = _table_.sin
    sinh = _table_.sinh
    size = _methods_.size
    slice = manipulation_.slice
    solve = _methods_.solve
    sort = search_.sort
    split = manipulation_.split
    sqrt = _table_.sqrt
    sqrt_ = _table_.sqrt_
    square = _table_.square
    squeeze = manipulation_.squeeze
    squeeze_ = manipulation_.squeeze_
    stack = manipulation_.stack
    stanh = _elementwise_.stanh
    std = stat_.std
    strided_slice = manipulation_.strided_slice
    subtract = _table_.subtract
    subtract_ = _table_.subtract_
    sum = _reductions_.sum
    t = linalg_.t
    take_along_axis = manipulation_.take_along_axis
    tan = _table_.tan
    tanh = _table_.tanh
    tanh_ = _table_.tanh_
    tensordot = linalg_.tensordot
    tile = manipulation_.tile
    tolist = manipulation_.tolist
    topk = search_.topk
    trace = math_.trace
    transpose = linalg_.transpose
    trunc = _elementwise_.trunc
    unbind = manipulation_.unbind
    uniform_ = _methods_.uniform_
    unique = manipulation_.unique
    unsqueeze = manipulation_.unsqueeze
    unsqueeze_ = manipulation_.unsqueeze_
    unstack = manipulation_.unstack
    var = stat_.var
    where = search_.where
    zero_ = _methods_.zero_
    @property
    def grad(self) -> Variable | None: ...
    def backward(
        self, backward_strategy: object = None, retain_graph: bool = False, grad_tensor: object = None
    ) -> None: ...
    def clear_gradient(self, set_to_zero: bool = True) -> None: ...
    def __float__(self) -> float: ...
    def __int__(self) -> int: ...
    def __len__(self) -> int: ...
