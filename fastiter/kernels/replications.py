"""Walking a block of replications, of which number r is response r % K of design r // K."""

from .compiler import inline_routine


@inline_routine
def designs_in(first: int, last: int, responses: int) -> range:
    """Return the designs of replications `first` to `last`."""
    return range(first // responses, (last - 1) // responses + 1)


@inline_routine
def replications_of(d: int, first: int, last: int, responses: int) -> range:
    """Return those of the replications that belong to design d."""
    return range(max(first, d * responses), min(last, (d + 1) * responses))
