"""The methods of `fit`, and their options. The command line reads this without loading any of them."""

from typing import Annotated

from trailchain.engine.base.options import Reading, Whole

# Each is "module:function" under engine/fitters. The function's keyword-only parameters are the method's options.
METHODS = {
    "best": "best:fit_best",
    "adaptive": "adaptive:fit_adaptive",  # it also takes the trails, and gives its own tables
    "fixed": "fixed:fit_fixed",
    "budget": "budget:fit_budget",
    "tree": "pruned_tree:fit_tree",
    "clone": "clone:fit_clone",
    "compress": "compress.compressed_chain:fit_compress",
}


class MethodOptions(Reading, total=False):
    """Options of the methods."""

    order: Annotated[Whole, "K", "fixed, clone, compress: the length of the contexts."]
    min_count: Annotated[Whole, "C", "fixed: keep transitions seen at least C times."]
    budget: Annotated[Whole, "B", "budget: the most that the states' orders may add up to."]
    max_contexts: Annotated[Whole, "N", "tree: the most contexts, back-off ones included."]
    min_gain: Annotated[float | None, "G", "tree: the log-likelihood that a context must gain."]
    min_support: Annotated[Whole, "N", "tree: the steps that a context must have."]
    gamma: Annotated[float | None, "G", "clone: how far a probability may be from its in-path's."]
    min_visits: Annotated[Whole, "V", "clone: only states with more visits are cloned."]
    distributions: Annotated[Whole, "T", "compress: the most distributions."]
    residual: Annotated[bool, None, "compress: keep order 1, and pool only what longer histories add to it."]
    time_limit: Annotated[float | None, "SECONDS", "compress: when to stop looking for a proof."]
    seed: Annotated[Whole, "S", "compress: seeds the search."]
