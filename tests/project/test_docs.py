"""The examples in the docs print what the pages show, and the links and cited paths exist."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from binding import BUILD
from conftest import ROOT

DOCS_PAGES = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *DOCS_PAGES]
CONSOLE_BLOCK = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
LOCAL_LINK = re.compile(r"\]\((?!http)([^)#]*)(?:#([^)]+))?\)")


def get_page_id(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if CONSOLE_BLOCK.search(page.read_text())], ids=get_page_id
)
def test_console_examples_print_documented_output(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "include").symlink_to(ROOT / "include")
    (tmp_path / "build").symlink_to(BUILD)
    environment = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    for block in CONSOLE_BLOCK.findall(page.read_text()):
        for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, expected_output = re.split(r"(?<!\\)\n", example, maxsplit=1)
            process = subprocess.run(
                ["bash", "-c", command],
                cwd=tmp_path,
                env=environment,
                text=True,
                check=False,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            # "..." matches any text, such as the last digits of a long number.
            pattern = ".*?".join(map(re.escape, expected_output.split("...")))
            assert re.fullmatch(pattern, process.stdout, re.DOTALL), f"{command}\n{process.stdout}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if ">>> " in page.read_text()], ids=get_page_id
)
def test_python_examples_print_documented_output(page, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    if "SparkSession" in page.read_text() and not shutil.which("java"):
        pytest.skip("Spark needs Java")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    # PySpark keeps its first JVM for the life of the process, so the examples get their own.
    runner = ROOT / "tests" / "project" / "python_examples.py"
    subprocess.run([sys.executable, runner, page], check=True)


def list_anchors(page):
    """Returns the anchors that GitHub derives from the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "examples" / "README.md"], ids=get_page_id)
def test_link_targets_exist(page):
    for path, anchor in LOCAL_LINK.findall(page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", [ROOT / "CONTRIBUTING.md", *DOCS_PAGES], ids=get_page_id)
def test_cited_paths_exist(page):
    pattern = r"`(?:python3? )?((?:src|tests|bench|scripts|include|examples)/[\w./-]*)[` ]"
    assert [
        path for path in re.findall(pattern, page.read_text()) if not (ROOT / path).exists()
    ] == []


def test_index_and_readme_link_to_every_page():
    names = {page.name for page in DOCS_PAGES} - {"README.md"}
    for index in ROOT / "README.md", ROOT / "docs" / "README.md":
        linked = {path.removeprefix("docs/") for path, _ in LOCAL_LINK.findall(index.read_text())}
        assert names <= linked


def test_every_command_line_option_is_documented():
    text = "".join(page.read_text() for page in DOCS_PAGES)
    documented = set(re.findall(r"--[a-z][\w-]*", text)) | {"--help"}
    for subcommand in "fit", "predict", "evaluate", "export", "show", "compare":
        help_text = subprocess.check_output([BUILD / "oddsfit", subcommand, "--help"], text=True)
        assert set(re.findall(r"--[a-z][\w-]*", help_text)) <= documented


def test_speed_chart_matches_performance_page():
    expected = subprocess.check_output([sys.executable, ROOT / "bench" / "chart.py"], text=True)
    assert (ROOT / "docs" / "speed.svg").read_text() == expected
