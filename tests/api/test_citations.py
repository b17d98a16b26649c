"""The options that the library's messages cite exist."""

import re

from conftest import ROOT, run_command

COMMANDS = ("fit", "predict", "evaluate", "export", "show", "compare")


def test_every_cited_option_is_a_flag_with_a_keyword():
    help_text = "".join(run_command(command, "--help").stdout for command in COMMANDS)
    flags = set(re.findall(r"^  --([\w-]+)", help_text, re.MULTILINE))
    table = (ROOT / "src/api/option_table.c").read_text()
    spellings = (ROOT / "src/api/option_spelling.c").read_text()
    sources = [path for path in (ROOT / "src").rglob("*.[ch]") if path.stem != "option_citation"]
    cited_ids = {
        name for path in sources for name in re.findall(r"OF_CITE\w*\(\s*(\w+)", path.read_text())
    }
    assert "firth" in cited_ids
    for cited_id in cited_ids:
        flag = cited_id.replace("_", "-")
        assert flag in flags
        assert f', "{flag}",' in table or f'{{"{cited_id}",' in spellings
