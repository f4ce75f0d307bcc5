"""Size limits, checked before anything large is allocated."""

import os

DEFAULTS = {
    "SKSMG_MAX_NODES": 200_000_000,
    "SKSMG_MAX_EDGES": 2_000_000_000,
    "SKSMG_MAX_UNPACKED_BYTES": 20 * 2**30,
}


def check_limit(name: str, size: int, what: str) -> None:
    """Refuse a size past a limit. `what` reads like "graph 3 has 10 nodes".

    Limits are environment variables so that joblib's workers inherit a raised one.
    """
    setting = os.environ.get(name, DEFAULTS[name])
    try:
        limit = int(float(setting))
    except (ValueError, OverflowError):
        raise ValueError(f"{name}={setting!r} is not a finite number.") from None
    if size > limit:
        raise ValueError(
            f"{what}, past the limit of {limit:,}. If that size is intended, "
            f"raise the limit with the environment variable {name}."
        )
