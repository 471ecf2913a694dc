"""The order that pathpy2 chooses for trails of space-separated states, one a line."""

import sys
from collections import Counter
from pathlib import Path

import pathpy

pathpy.utils.Log.set_min_severity(pathpy.utils.Severity.ERROR)
top = int(sys.argv[2])
paths = pathpy.Paths()
paths.max_subpath_length = top
for line, copies in Counter(Path(sys.argv[1]).read_text().splitlines()).items():
    paths.add_path(line.split(), frequency=copies, expand_subpaths=False)
paths.expand_subpaths()
print(pathpy.MultiOrderModel(paths, max_order=top).estimate_order(paths))
