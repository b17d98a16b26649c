"""Resource limits, write errors and the host program's settings."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

import oddsfit
from conftest import COMMAND, PENGUINS, run_command

FORMULA = "sex ~ body_mass_g + species"
OPENMP_BLAS = next(Path("/usr/lib").glob("*/openblas-openmp/libopenblas.so.0"), None)
PTHREAD_BLAS = next(Path("/usr/lib").glob("*/openblas-pthread/libopenblas.so.0"), None)


def run_python(source, *arguments, **environment):
    return subprocess.run(
        [sys.executable, "-c", source, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(Path(oddsfit.__file__).parents[1])} | environment,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


@pytest.mark.skipif("ODDSFIT_COMMAND" in os.environ, reason="sanitizers need unlimited addresses")
@pytest.mark.parametrize("kind", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
@pytest.mark.parametrize(("megabytes", "expected_status"), [(100, 1), (230, 1), (380, 0), (900, 0)])
def test_command_finishes_under_address_space_limit(kind, megabytes, expected_status):
    done = subprocess.run(
        [COMMAND, "fit", PENGUINS, FORMULA, "--cv", "4", "--threads", "16"],
        preexec_fn=lambda: resource.setrlimit(kind, (megabytes << 20, megabytes << 20)),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert done.returncode == expected_status, done.stderr
    assert ("ulimit -v" in done.stderr) == bool(expected_status)


@pytest.mark.parametrize(("megabytes", "expected"), [(60, "ulimit"), (230, "ulimit"), (400, "333")])
def test_python_finishes_under_address_space_limit(megabytes, expected):
    source = """
import resource, sys, numpy
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (limit + (int(sys.argv[1]) << 20), -1))
try:
    import oddsfit
    print(oddsfit.fit(*sys.argv[2:], threads=8).n)
except MemoryError as error:
    print(error)
"""
    done = run_python(source, megabytes, FORMULA, PENGUINS)
    assert expected in done.stdout, done.stderr


@pytest.mark.skipif(OPENMP_BLAS is None, reason="needs Debian's libopenblas0-openmp")
def test_command_loads_the_openmp_blas():
    libraries = subprocess.run(["ldd", COMMAND], capture_output=True, text=True, check=True).stdout
    assert str(OPENMP_BLAS) in libraries


@pytest.mark.skipif(PTHREAD_BLAS is None, reason="needs libopenblas0-pthread")
def test_pthread_blas_is_serial_during_a_fit():
    source = """
import ctypes, sys
blas = ctypes.CDLL(sys.argv[1])
blas.openblas_set_num_threads(3)
import oddsfit, pyarrow as pa
def generate_batches():
    print(blas.openblas_get_num_threads())
    yield pa.record_batch({"y": [0, 1]})
schema = pa.schema({"y": pa.int64()})
oddsfit.fit("y ~ 1", pa.RecordBatchReader.from_batches(schema, generate_batches()))
print(blas.openblas_get_num_threads())
"""
    done = run_python(source, PTHREAD_BLAS)
    assert done.stdout.split() == ["1", "3"], done.stderr


def test_output_is_independent_of_the_locale(tmp_path):
    command = ["localedef", "-i", "fr_FR", "-f", "ISO-8859-1", tmp_path / "fr_FR"]
    if subprocess.run(command, capture_output=True, check=False).returncode != 0:
        pytest.skip("needs the locales package")
    source = """
import locale, pathlib, sys, oddsfit
def render():
    result = oddsfit.fit(*sys.argv[2:], report=True, level=0.975)
    result.save_report(sys.argv[1])
    page = pathlib.Path(sys.argv[1]).read_bytes()
    return page, repr(result), result.paper_table("csv"), result.export("c"), result.to_dict()
expected = render()
locale.setlocale(locale.LC_NUMERIC, "fr_FR")
print(render() == expected, locale.localeconv()["decimal_point"])
"""
    done = run_python(source, tmp_path / "report.html", FORMULA, PENGUINS, LOCPATH=str(tmp_path))
    assert done.stdout.split() == ["True", ","], done.stderr


@pytest.mark.parametrize("arguments", [["--version"], ["help"], ["predict", "--help"]])
def test_unwritable_stdout_is_an_error(arguments):
    with open("/dev/full", "wb") as device:
        done = run_command(*arguments, stdout=device)
    assert done.returncode == 1
    assert "cannot write" in done.stderr


def test_failed_metrics_report_preserves_the_file(tmp_path, monkeypatch):
    def fail_fsync(descriptor):
        raise OSError("disk full")

    path, link = tmp_path / "report.html", tmp_path / "link.html"
    path.write_text("old")
    path.chmod(0o640)
    link.symlink_to(path)
    metrics = oddsfit.metrics([0, 1, 1], [0.3, 0.4, 0.8])
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_fsync)
        with pytest.raises(OSError, match="disk full"):
            metrics.save_report(link)
    assert (path.read_text(), sorted(tmp_path.iterdir())) == ("old", [link, path])
    metrics.save_report(link)
    assert "<svg" in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o640
