"""Runs the Python examples of a page as a doctest: python_examples.py PAGE"""

import doctest
import re
import sys
from pathlib import Path


def run_python_examples(page):
    text = "\n".join(
        re.findall(r"^```pycon\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    )
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    ).run(test)
    return attempted > 0 and failed == 0


if __name__ == "__main__":
    sys.exit(not run_python_examples(Path(sys.argv[1])))
