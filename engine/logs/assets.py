"""The requests that a browser makes by itself: images, styles, scripts and the like."""

import re

# For a path in lower case, without its query. Python and DuckDB read it alike.
ASSET = (
    r"\.(css|m?js|map|png|jpe?g|gif|svg|ico|webp|avif|bmp|xbm|woff2?|[ot]tf|eot|mp[34]|m3u8|m4s|webm|rss|atom|wasm"
    r"|webmanifest|axd)$|^/((robots|ads)\.txt|(sitemap[^/]*|feed|rss|atom)\.xml|\.well-known/.*|_next/image)$"
)
_ASSET, _AFTER_PATH = re.compile(ASSET), re.compile(r"[?#]| http/")


def is_asset(state: str) -> bool:
    """Whether a state, which may be a path, a URL or a whole request line, is an asset's."""
    return ("." in state or state.startswith("/_")) and bool(_ASSET.search(_AFTER_PATH.split(state.lower())[0]))
