# Written by `make docs`.
from typing import Any

from oarlock.ir.variable import Variable
from oarlock.paddle.tensor import _elementwise as _elementwise_
from oarlock.paddle.tensor import _indexed as _indexed_
from oarlock.paddle.tensor import _matrices as _matrices_
from oarlock.paddle.tensor import _methods as _methods_
from oarlock.paddle.tensor import _products as _products_
from oarlock.paddle.tensor import _rearranging as _rearranging_
from oarlock.paddle.tensor import _reductions as _reductions_
from oarlock.paddle.tensor import _special as _special_
from oarlock.paddle.tensor import _strided as _strided_
from oarlock.paddle.tensor import _table as _table_
from oarlock.paddle.tensor import attribute as attribute_
from oarlock.paddle.tensor import creation as creation_
from oarlock.paddle.tensor import linalg as linalg_
from oarlock.paddle.tensor import logic as logic_
from oarlock.paddle.tensor import manipulation as manipulation_
from oarlock.paddle.tensor import math as math_
from oarlock.paddle.tensor import random as random_
from oarlock.paddle.tensor import search as search_
from oarlock.paddle.tensor import sparse as sparse_
from oarlock.paddle.tensor import stat as stat_

class TensorMethods:
    T = _methods_.T
    abs = _table_.abs
    abs_ = _table_.abs_
    acos = _table_.acos
    acos_ = _table_.acos_
    acosh = _table_.acosh
    acosh_ = _table_.acosh_
    add = _table_.add
    add_ = _table_.add_
    add_n = _elementwise_.add_n
    addmm = math_.addmm
    addmm_ = math_.addmm_
    all = _table_.all
    allclose = logic_.allclose
    amax = _table_.amax
    amin = _table_.amin
    angle = _table_.angle
    any = _table_.any
    argmax = search_.argmax
    argmin = search_.argmin
    argsort = search_.argsort
    as_complex = manipulation_.as_complex
    as_real = manipulation_.as_real
    as_strided = _strided_.as_strided
    asin = _table_.asin
    asin_ = _table_.asin_
    asinh = _table_.asinh
    asinh_ = _table_.asinh_
    atan = _table_.atan
    atan2 = _elementwise_.atan2
    atan_ = _table_.atan_
    atanh = _table_.atanh
    atanh_ = _table_.atanh_
    atleast_1d = _rearranging_.atleast_1d
    atleast_2d = _rearranging_.atleast_2d
    atleast_3d = _rearranging_.atleast_3d
    bincount = _products_.bincount
    bitwise_and = logic_.bitwise_and
    bitwise_and_ = logic_.bitwise_and_
    bitwise_not = logic_.bitwise_not
    bitwise_not_ = logic_.bitwise_not_
    bitwise_or = logic_.bitwise_or
    bitwise_or_ = logic_.bitwise_or_
    bitwise_xor = logic_.bitwise_xor
    bitwise_xor_ = logic_.bitwise_xor_
    bmm = _products_.bmm
    broadcast_shape = _elementwise_.broadcast_shape
    broadcast_tensors = _rearranging_.broadcast_tensors
    broadcast_to = _rearranging_.broadcast_to
    bucketize = search_.bucketize
    cast = _rearranging_.cast
    cast_ = _rearranging_.cast_
    cauchy_ = random_.cauchy_
    cdist = _products_.cdist
    ceil = _table_.ceil
    ceil_ = _table_.ceil_
    cholesky = _products_.cholesky
    cholesky_solve = _matrices_.cholesky_solve
    chunk = _rearranging_.chunk
    clear_grad = _methods_.clear_grad
    clip = _elementwise_.clip
    clip_ = _elementwise_.clip_
    clone = creation_.clone
    coalesce = sparse_.coalesce
    cols = sparse_.cols
    combinations = _rearranging_.combinations
    concat = _rearranging_.concat
    cond = _matrices_.cond
    conj = _table_.conj
    contiguous: Any
    copy_: Any
    corrcoef = _matrices_.corrcoef
    cos = _table_.cos
    cos_ = _table_.cos_
    cosh = _table_.cosh
    cosh_ = _table_.cosh_
    count_nonzero = _reductions_.count_nonzero
    cov = _matrices_.cov
    cpu = _methods_.cpu
    create_parameter = _methods_.create_parameter
    create_tensor = _methods_.create_tensor
    crop = _rearranging_.crop
    cross = _products_.cross
    crows = sparse_.crows
    cuda = _methods_.cuda
    cummax = _reductions_.cummax
    cummin = _reductions_.cummin
    cumprod = _reductions_.cumprod
    cumprod_ = _reductions_.cumprod_
    cumsum = _reductions_.cumsum
    cumsum_ = _reductions_.cumsum_
    cumulative_trapezoid = _reductions_.cumulative_trapezoid
    data_ptr: Any
    deg2rad = _elementwise_.deg2rad
    det = _matrices_.det
    detach_: Any
    diag = creation_.diag
    diag_embed = creation_.diag_embed
    diagflat = creation_.diagflat
    diagonal = math_.diagonal
    diagonal_scatter = _indexed_.diagonal_scatter
    diff = _reductions_.diff
    digamma = _table_.digamma
    digamma_ = _table_.digamma_
    dim = _methods_.dim
    dist = _products_.dist
    dist_attr: Any
    divide = _table_.divide
    divide_ = _table_.divide_
    dot = _products_.dot
    eig = _matrices_.eig
    eigh = _matrices_.eigh
    eigvals = _matrices_.eigvals
    eigvalsh = linalg_.eigvalsh
    equal = logic_.equal
    equal_ = logic_.equal_
    equal_all = logic_.equal_all
    erf = _table_.erf
    erf_ = _table_.erf_
    erfinv = _table_.erfinv
    erfinv_ = _table_.erfinv_
    exp = _table_.exp
    exp_ = _table_.exp_
    expand = _rearranging_.expand
    expand_as = _rearranging_.expand_as
    expm1 = _table_.expm1
    expm1_ = _table_.expm1_
    exponential_ = random_.exponential_
    fill_ = _methods_.fill_
    fill_diagonal_ = _methods_.fill_diagonal_
    fill_diagonal_tensor = _methods_.fill_diagonal_tensor
    fill_diagonal_tensor_ = _methods_.fill_diagonal_tensor_
    flatten = _rearranging_.flatten
    flatten_ = _rearranging_.flatten_
    flip = _rearranging_.flip
    floor = _table_.floor
    floor_ = _table_.floor_
    floor_divide = _table_.floor_divide
    floor_divide_ = _table_.floor_divide_
    floor_mod = _table_.floor_mod
    floor_mod_ = _table_.floor_mod_
    fmax = _table_.fmax
    fmin = _table_.fmin
    frac = _elementwise_.frac
    frac_ = _elementwise_.frac_
    frexp = _special_.frexp
    gather = _indexed_.gather
    gather_nd = _indexed_.gather_nd
    gcd = _special_.gcd
    gcd_ = _special_.gcd_
    geometric_ = random_.geometric_
    get_map_tensor: Any
    get_selected_rows: Any
    get_strides: Any
    get_tensor: Any
    grad_: Any
    grad_fn: Any
    greater_equal = logic_.greater_equal
    greater_equal_ = logic_.greater_equal_
    greater_than = logic_.greater_than
    greater_than_ = logic_.greater_than_
    heaviside = _table_.heaviside
    histogram = _products_.histogram
    householder_product = _matrices_.householder_product
    hypot = _special_.hypot
    hypot_ = _special_.hypot_
    i0 = _special_.i0
    i0_ = _special_.i0_
    i0e = _special_.i0e
    i1 = _special_.i1
    i1e = _special_.i1e
    imag = attribute_.imag
    increment = _elementwise_.increment
    index_add = _indexed_.index_add
    index_add_ = _indexed_.index_add_
    index_fill = _indexed_.index_fill
    index_fill_ = _indexed_.index_fill_
    index_put = _indexed_.index_put
    index_put_ = _indexed_.index_put_
    index_sample = search_.index_sample
    index_select = search_.index_select
    indices = sparse_.indices
    inner = math_.inner
    inplace_version: Any
    inverse = math_.inverse
    is_complex = attribute_.is_complex
    is_contiguous: Any
    is_dense: Any
    is_dist: Any
    is_empty = logic_.is_empty
    is_floating_point = attribute_.is_floating_point
    is_integer = attribute_.is_integer
    is_leaf = _methods_.is_leaf
    is_same_shape = sparse_.is_same_shape
    is_selected_rows: Any
    is_sparse = sparse_.is_sparse
    is_sparse_coo = sparse_.is_sparse_coo
    is_sparse_csr = sparse_.is_sparse_csr
    is_tensor = logic_.is_tensor
    isclose = logic_.isclose
    isfinite = _table_.isfinite
    isinf = _table_.isinf
    isnan = _table_.isnan
    item = _methods_.item
    kron = math_.kron
    kthvalue = search_.kthvalue
    layout: Any
    lcm = _special_.lcm
    lcm_ = _special_.lcm_
    ldexp = _special_.ldexp
    ldexp_ = _special_.ldexp_
    lerp = _elementwise_.lerp
    lerp_ = _elementwise_.lerp_
    less_equal = logic_.less_equal
    less_equal_ = logic_.less_equal_
    less_than = logic_.less_than
    less_than_ = logic_.less_than_
    lgamma = _table_.lgamma
    lgamma_ = _table_.lgamma_
    log = _table_.log
    log10 = _table_.log10
    log10_ = _table_.log10_
    log1p = _table_.log1p
    log1p_ = _table_.log1p_
    log2 = _table_.log2
    log2_ = _table_.log2_
    log_ = _table_.log_
    logaddexp = _special_.logaddexp
    logcumsumexp = _reductions_.logcumsumexp
    logical_and = logic_.logical_and
    logical_and_ = logic_.logical_and_
    logical_not = logic_.logical_not
    logical_not_ = logic_.logical_not_
    logical_or = logic_.logical_or
    logical_or_ = logic_.logical_or_
    logical_xor = logic_.logical_xor
    logical_xor_ = logic_.logical_xor_
    logit = _elementwise_.logit
    logit_ = _elementwise_.logit_
    logsumexp = _reductions_.logsumexp
    lstsq = _matrices_.lstsq
    lu = _matrices_.lu
    lu_unpack = _matrices_.lu_unpack
    masked_fill = _indexed_.masked_fill
    masked_fill_ = _indexed_.masked_fill_
    masked_select = search_.masked_select
    matmul = _products_.matmul
    matrix_power = _matrices_.matrix_power
    matrix_rank = _matrices_.matrix_rank
    max = _table_.max
    maximum = _table_.maximum
    mean = stat_.mean
    median = stat_.median
    min = _table_.min
    minimum = _table_.minimum
    mm = math_.mm
    mod = _table_.mod
    mod_ = _table_.mod_
    mode = search_.mode
    moveaxis = _rearranging_.moveaxis
    multi_dot = _matrices_.multi_dot
    multigammaln = _special_.multigammaln
    multigammaln_ = _special_.multigammaln_
    multinomial = random_.multinomial
    multiplex = _rearranging_.multiplex
    multiply = _table_.multiply
    multiply_ = _table_.multiply_
    mv = _products_.mv
    nan_to_num = _special_.nan_to_num
    nan_to_num_ = _special_.nan_to_num_
    nanmean = _reductions_.nanmean
    nanmedian = stat_.nanmedian
    nanquantile = stat_.nanquantile
    nansum = _reductions_.nansum
    ndim = _methods_.ndim
    ndimension = _methods_.ndimension
    neg = _elementwise_.neg
    neg_ = _elementwise_.neg_
    nextafter = _special_.nextafter
    nnz = sparse_.nnz
    nonzero = search_.nonzero
    norm = _products_.norm
    normal_ = random_.normal_
    not_equal = logic_.not_equal
    not_equal_ = logic_.not_equal_
    num_shard: Any
    numel = stat_.numel
    offset: Any
    outer = math_.outer
    pca_lowrank = _matrices_.pca_lowrank
    pin_memory: Any
    pinv = _matrices_.pinv
    place = _methods_.place
    placements: Any
    polar = creation_.polar
    polygamma = _special_.polygamma
    polygamma_ = _special_.polygamma_
    pow = _elementwise_.pow
    pow_ = _elementwise_.pow_
    process_mesh: Any
    prod = _reductions_.prod
    put_along_axis = _indexed_.put_along_axis
    put_along_axis_ = _indexed_.put_along_axis_
    qr = _matrices_.qr
    quantile = stat_.quantile
    rad2deg = _elementwise_.rad2deg
    rank = attribute_.rank
    real = attribute_.real
    reciprocal = _table_.reciprocal
    reciprocal_ = _table_.reciprocal_
    reconstruct_from_: Any
    register_hook: Any
    remainder = _table_.remainder
    remainder_ = _table_.remainder_
    renorm = _reductions_.renorm
    renorm_ = _reductions_.renorm_
    repeat_interleave = _rearranging_.repeat_interleave
    reshape = _rearranging_.reshape
    reshape_ = _rearranging_.reshape_
    retain_grads: Any
    reverse = _rearranging_.reverse
    roll = _rearranging_.roll
    rot90 = _rearranging_.rot90
    round = _table_.round
    round_ = _table_.round_
    rows: Any
    rsqrt = _table_.rsqrt
    rsqrt_ = _table_.rsqrt_
    scale = _elementwise_.scale
    scale_ = _elementwise_.scale_
    scatter = _indexed_.scatter
    scatter_ = _indexed_.scatter_
    scatter_nd = _indexed_.scatter_nd
    scatter_nd_add = _indexed_.scatter_nd_add
    searchsorted = search_.searchsorted
    select_scatter = _indexed_.select_scatter
    set_string_list: Any
    set_vocab: Any
    sgn = _table_.sgn
    shard_index = _rearranging_.shard_index
    sigmoid = _methods_.sigmoid
    sigmoid_ = _methods_.sigmoid_
    sign = _table_.sign
    sin = _table_.sin
    sin_ = _table_.sin_
    sinh = _table_.sinh
    sinh_ = _table_.sinh_
    size = _methods_.size
    slice = _rearranging_.slice
    slogdet = _matrices_.slogdet
    solve = _matrices_.solve
    sort = search_.sort
    split = _rearranging_.split
    sqrt = _table_.sqrt
    sqrt_ = _table_.sqrt_
    square = _table_.square
    square_ = _table_.square_
    squeeze = _rearranging_.squeeze
    squeeze_ = _rearranging_.squeeze_
    stack = _rearranging_.stack
    stanh = _elementwise_.stanh
    std = stat_.std
    strided_slice = _rearranging_.strided_slice
    strides: Any
    subtract = _table_.subtract
    subtract_ = _table_.subtract_
    sum = _reductions_.sum
    svd = _matrices_.svd
    t = _products_.t
    t_ = _products_.t_
    take = _indexed_.take
    take_along_axis = _indexed_.take_along_axis
    tan = _table_.tan
    tan_ = _table_.tan_
    tanh = _table_.tanh
    tanh_ = _table_.tanh_
    tensordot = _products_.tensordot
    tile = _rearranging_.tile
    to: Any
    to_dense = sparse_.to_dense
    to_sparse_coo = sparse_.to_sparse_coo
    to_sparse_csr = sparse_.to_sparse_csr
    tolist = _rearranging_.tolist
    top_p_sampling = search_.top_p_sampling
    topk = search_.topk
    trace = math_.trace
    transpose = _products_.transpose
    transpose_ = _products_.transpose_
    trapezoid = _reductions_.trapezoid
    triangular_solve = _matrices_.triangular_solve
    tril = creation_.tril
    tril_ = creation_.tril_
    triu = creation_.triu
    triu_ = creation_.triu_
    trunc = _elementwise_.trunc
    trunc_ = _elementwise_.trunc_
    unbind = _rearranging_.unbind
    unflatten = _rearranging_.unflatten
    unfold = _strided_.unfold
    uniform_ = random_.uniform_
    unique = _rearranging_.unique
    unique_consecutive = _rearranging_.unique_consecutive
    unsqueeze = _rearranging_.unsqueeze
    unsqueeze_ = _rearranging_.unsqueeze_
    unstack = _rearranging_.unstack
    vander = math_.vander
    var = stat_.var
    view = _strided_.view
    view_as = _strided_.view_as
    vsplit = _rearranging_.vsplit
    where = search_.where
    where_ = search_.where_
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
