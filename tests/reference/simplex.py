"""Minimise ½‖Ew‖² + linear′w + Σ diagonal·w² over the simplex, by a primal active set.

One weight enters at a time, along the direction that keeps the gradient level on the others. Where
that direction has no curvature, another weight reaches zero and leaves. So the system that is
solved stays regular even if E′E is singular.
"""

import numpy as np

from .arrays import column, squares

GAP, ROUNDING = 1e-13, 4e-15


def simplex_weights(residuals, linear, diagonal=0):
    """Return the weights (..., M) for residuals (..., T, M)."""
    points = np.asarray(residuals, dtype=float).mT
    shape = points.shape[:-1]
    linear = np.broadcast_to(linear, shape).reshape(-1, shape[-1])
    curvature = np.broadcast_to(2.0 * np.asarray(diagonal), shape).reshape(linear.shape)
    points = points.reshape(*linear.shape, points.shape[-1])
    count, M = linear.shape
    if count > 4 and M <= 32:
        hessian = points @ points.mT + column(curvature) * np.eye(M)
        return _solve_together(hessian, linear).reshape(shape)
    return np.reshape(list(map(_solve, points, linear, curvature, strict=False)), shape)


def _tolerance(level, mean_length, entering_length):
    """Return the gap that counts as closed. Rounding sets it where the gradient cancels to 0."""
    return GAP * abs(level) + ROUNDING * mean_length * (mean_length + entering_length)


def _solve(points, linear, curvature):
    lengths = np.sqrt(squares(points) + curvature)
    support = np.argmin(lengths**2 / 2 + linear, keepdims=True)
    w, previous = np.ones(1), np.inf
    while True:
        gradient = points @ (w @ points[support]) + linear
        gradient[support] += curvature[support] * w
        level, entering = w @ gradient[support], gradient.argmin()
        objective = level + w @ linear[support]
        tolerance = _tolerance(level, w @ lengths[support], lengths[entering])
        optimal = level - gradient[entering] <= tolerance
        if optimal or objective >= previous or entering in support:
            weights = np.zeros(len(linear))
            weights[support] = w / w.sum()
            return weights
        support, w, previous = np.append(support, entering), np.append(w, 0.0), objective
        while len(support) > 1:
            hessian = points[support] @ points[support].T + np.diag(curvature[support])
            system = hessian.copy()
            system[-1], system[:, -1], system[-1, -1] = 1, 1, 0
            direction = np.linalg.solve(system, -np.append(hessian[:-1, -1], 1))
            direction[-1] = 1
            step, leaving, blocked = _line_search(hessian, linear[support], w, direction)
            w = np.maximum(w + step * direction, 0)
            if not blocked:
                break
            support, w = np.delete(support, leaving), np.delete(w, leaving)


def _line_search(hessian, linear, w, direction):
    """Return the step, the first weight to reach zero, and whether that one ended the step."""
    bent = (hessian @ column(direction))[..., 0]
    fall = np.maximum(-np.vecdot(bent, w) - np.vecdot(linear, direction), 0)
    bend = np.vecdot(bent, direction)
    room = np.divide(w, -direction, out=np.full(w.shape, np.inf), where=direction < 0)
    longest = room.min(axis=-1)
    blocked = fall >= longest * bend
    return np.where(blocked, longest, fall / np.where(blocked, 1, bend)), room.argmin(-1), blocked


def _solve_together(hessian, linear):
    """Run the same steps on many small problems at once, masking what is off the support."""
    count, M = linear.shape
    weights = np.eye(M)[np.argmin(np.linalg.diagonal(hessian) / 2 + linear, axis=1)]
    w, support, todo = weights.copy(), weights > 0, np.arange(count)
    entering, settled = np.zeros(count, dtype=int), np.ones(count, dtype=bool)
    previous = np.full(count, np.inf)
    while True:
        gradient = (hessian @ column(w))[..., 0] + linear
        level, each = np.vecdot(w, gradient), np.arange(len(todo))
        objective = level + np.vecdot(w, linear)
        entering = np.where(settled, gradient.argmin(axis=1), entering)
        lengths = np.sqrt(np.linalg.diagonal(hessian))
        tolerance = _tolerance(level, np.vecdot(w, lengths), lengths[each, entering])
        optimal = level - gradient[each, entering] <= tolerance
        done = settled & (optimal | (objective >= previous) | support[each, entering])
        weights[todo[done]] = w[done]
        if done.all():
            return weights / weights.sum(axis=1, keepdims=True)
        previous = np.where(settled, objective, previous)
        todo, hessian, linear, w, support, entering, previous = (
            values[~done] for values in (todo, hessian, linear, w, support, entering, previous)
        )

        each = np.arange(len(todo))
        system, right = np.zeros((len(todo), M + 1, M + 1)), np.ones((len(todo), M + 1))
        system[:, :M, :M] = np.where(column(support) & support[:, None], hessian, np.eye(M))
        system[:, M, :M] = system[:, :M, M] = support
        right[:, :M] = hessian[each, entering] * support
        direction = -np.linalg.solve(system, column(right))[:, :M, 0]
        direction[each, entering] = 1
        step, leaving, blocked = _line_search(hessian, linear, w, direction)
        w = np.maximum(w + column(step) * direction, 0)
        w[each[blocked], leaving[blocked]] = support[each[blocked], leaving[blocked]] = 0
        settled = ~blocked | ~support.any(axis=1)
        support[each[settled], entering[settled]] = True
