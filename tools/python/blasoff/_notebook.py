"""`%load_ext blasoff` and `%%blasoff`, for Jupyter and IPython."""

import shlex
from typing import Any

from ._profile import profile
from ._settings import configure
from ._workers import install


def load_ipython_extension(shell: Any) -> None:
    def blasoff(line: str, cell: str) -> None:
        """Runs the cell, and shows what ran where and why, with a verdict. Settings for it may follow:

        %%blasoff threshold=1000 lapack.mode=cpu
        """
        from IPython.display import display

        keys = dict(word.partition("=")[::2] for word in shlex.split(line, comments=True))
        with configure(**keys), profile() as calls:
            outcome = shell.run_cell(cell)
        display(calls)
        if not outcome.success:
            # The cell has shown its own traceback. This stops "Run All", as the error would have.
            raise RuntimeError("the cell failed") from None

    install()
    shell.register_magic_function(blasoff, "cell")
