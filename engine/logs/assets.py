"""The requests that a browser makes by itself: images, styles, scripts, API calls and the like."""

import re

# For a path in lower case, without its query. Python and DuckDB read it alike.
ASSET = (
    r"\.(css|m?js|map|png|jpe?g|gif|svg|ico|webp|avif|bmp|xbm|woff2?|[ot]tf|eot|mp[34]|m3u8|m4s|webm|rss|atom|wasm"
    r"|webmanifest)$|resource\.axd$|^/((robots|ads)\.txt|(sitemap[^/]*|feed|rss|atom)\.xml|\.well-known/.*|_next/image)$"
)
API_CALL = (
    r"^(/v\d+)?/(api|ajax|graphql|wp-json|socket\.io|sockjs|signalr|cdn-cgi)(/|$)"
    r"|(\.json|\.asmx|ajax\.php|/beacon|^(/g)?/collect)$"
)
_ASSET, _AFTER_PATH = re.compile(f"{ASSET}|{API_CALL}"), re.compile(r"[?#]| http/")


def is_asset(state: str) -> bool:
    """Whether a state, which may be a path, a URL or a whole request line, is an asset's or an API call's."""
    return ("." in state or "/" in state) and bool(_ASSET.search(_AFTER_PATH.split(state.lower())[0]))
