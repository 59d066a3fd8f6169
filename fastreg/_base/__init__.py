"""What every other package needs: types, errors, the memory budget, threads and progress."""

from fastreg._base.control import Control
from fastreg._base.errors import ConvergenceWarning, RowsGoneError, not_fitted, warn
from fastreg._base.indexing import LEAST_BLOCK_ROWS, all_finite, as_indices, narrow, row_blocks, union
from fastreg._base.limits import fits_in_memory, memory_budget, require_memory
from fastreg._base.messages import counted, invalid, joined, quoted, suggestion
from fastreg._base.parameterised import Parameterised, is_integer
from fastreg._base.types import EVERYTHING, Floats, Indices, Mask, Name, Selection, Sparse
from fastreg._base.workers import READ_COST, WORTH_THREADS, Workers
