"""The files that `cmake --install` installs work outside the checkout, under any prefix."""

import os
import re
import shutil
import subprocess

import pytest

from binding import BUILD
from conftest import ROOT

COMMANDS = ["fit", "predict", "evaluate", "export", "show", "compare"]


def run_and_capture(*command, **options):
    process = subprocess.run(command, text=True, capture_output=True, check=False, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def install_prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    run_and_capture("cmake", "--install", BUILD, "--prefix", directory / "first")
    return (directory / "first").rename(directory / "moved")


@pytest.fixture(scope="module")
def library_path(install_prefix):
    return next(install_prefix.rglob("liboddsfit.so"))


@pytest.fixture
def project_directory(tmp_path):
    shutil.copy(ROOT / "examples" / "arrays.c", tmp_path)
    return tmp_path


def read_documented_code(language):
    page = (ROOT / "docs" / "c-library.md").read_text()
    return re.search(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]


def test_program_builds_with_pkg_config(library_path, project_directory):
    paths = {
        "PKG_CONFIG_PATH": f"{library_path.parent}/pkgconfig",
        "LD_LIBRARY_PATH": library_path.parent,
    }
    output = run_and_capture(
        "sh", "-ec", read_documented_code("sh"), cwd=project_directory, env=os.environ | paths
    )
    assert "34.27 (2.91)" in output


def test_program_builds_with_find_package(install_prefix, project_directory):
    (project_directory / "CMakeLists.txt").write_text(read_documented_code("cmake"))
    run_and_capture(
        "cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={install_prefix}", cwd=project_directory
    )
    run_and_capture("cmake", "--build", "build", cwd=project_directory)
    assert "34.27 (2.91)" in run_and_capture(project_directory / "build" / "arrays")


def test_each_header_compiles_by_itself_as_c_and_cpp(install_prefix):
    for header in (install_prefix / "include").rglob("*.h"):
        for language, standard in [("c", "c11"), ("c", "c23"), ("c++", "c++11"), ("c++", "c++23")]:
            strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-std={standard}"]
            assert not run_and_capture("cc", "-x", language, *strict, "-fsyntax-only", header)


def test_library_exports_exactly_the_declared_functions(install_prefix, library_path):
    exported = run_and_capture(
        "nm", "--dynamic", "--defined-only", "--format=just-symbols", library_path
    )
    headers = "".join(header.read_text() for header in (install_prefix / "include").rglob("*.h"))
    declared = re.findall(r"^ODDSFIT_API [^(]*?(oddsfit_\w+)\(", headers, re.MULTILINE)
    assert sorted(exported.split()) == sorted(declared)


def test_man_page_has_every_option(install_prefix):
    page = (install_prefix / "share" / "man" / "man1" / "oddsfit.1").read_text().replace("\\-", "-")
    sections = dict(
        re.findall(r"^\.SH ODDSFIT (\w+)\n(.*?)(?=^\.SH)", page, re.MULTILINE | re.DOTALL)
    )
    assert list(sections) == [name.upper() for name in COMMANDS]
    for name in COMMANDS:
        help_text = run_and_capture(install_prefix / "bin" / "oddsfit", name, "--help")
        for option in re.findall(r"^  ((?:-o, )?--[\w-]+)", help_text, re.MULTILINE):
            assert f".TP\n.B \\&{option}" in sections[name.upper()]
