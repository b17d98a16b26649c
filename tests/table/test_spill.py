"""A table that is spilled to disk gives the same results as in memory, and leaves no file."""

import os
import pty
import resource
import subprocess
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import oddsfit
from conftest import (
    COMMAND,
    assert_command_fails,
    fit_json,
    run_command,
    simulate_classes,
    simulate_outcomes,
)

ROW_COUNT = 30_000


@pytest.fixture(scope="module")
def mixed_frame():
    """Returns data with a column for each packed encoding."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"a": rng.standard_normal(ROW_COUNT), "k": rng.integers(-128, 128, ROW_COUNT)}
    )
    data["b"], data["c"] = (
        rng.normal(0, 50, ROW_COUNT).round(2),
        rng.normal(0, 9, ROW_COUNT).round(7),
    )
    data["single"] = rng.standard_normal(ROW_COUNT).astype("f4").astype(float)
    data["huge"] = rng.choice([-(2.0**31), 2.0**31 - 1, 7], ROW_COUNT)
    data["g"], data["id"] = rng.choice(list("pqrs"), ROW_COUNT), rng.integers(0, 3000, ROW_COUNT)
    data["w"], data["y"] = (
        rng.integers(0, 3, ROW_COUNT),
        simulate_outcomes(rng, data.a + data.b / 50),
    )
    data["m"], data["rare"] = (
        simulate_classes(rng, np.c_[data.a, data.b / 50, data.w]),
        data.y * (data.id < 2),
    )
    for name in ("k", "b", "g", "a"):
        data.loc[rng.integers(0, ROW_COUNT, 40), name] = np.nan
    return data


@pytest.fixture(scope="module")
def csv_path(mixed_frame, tmp_path_factory):
    csv_path = tmp_path_factory.mktemp("spill") / "data.csv"
    mixed_frame.to_csv(csv_path, index=False, na_rep="NA")
    return csv_path


def flatten_numbers(value):
    """Lists the numbers of a JSON result, except those that depend on the solver's path."""
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in ("iterations", "optimality")]
    if isinstance(value, list):
        return [number for item in value for number in flatten_numbers(item)]
    return [value] if isinstance(value, int | float) else []


@pytest.mark.parametrize(
    "arguments",
    [
        ["y ~ a + k + b + c + single + huge + g", "--weights", "w", "--term-tests"],
        ["y ~ ns(a, 3) * g + I(b > 0) + factor(w)", "--cluster", "id", "--margins", "--crude"],
        ["y ~ a + b", "--cov", "hc3", "--diagnostics", "--risks", "a per 1"],
        ["y ~ a + g + rare"],
        ["y ~ a + rare", "--firth"],
        ["y ~ a * g + b + c + k", "--l1-ratio", 1, "--cv", 3, "--n-lambdas", 6, "--weights", "w"],
        ["y ~ a + b + factor(k)", "--l1-ratio", 1, "--lambda", 0.002],
        [
            "m ~ a + b",
            "--multinomial",
            "--lambda",
            0.01,
            "--cv",
            2,
            "--n-lambdas",
            2,
            "--cv-group",
            "id",
        ],
    ],
    ids=lambda arguments: " ".join(map(str, arguments[1:])),
)
def test_spilled_fit_equals_in_memory_fit(csv_path, arguments):
    process = run_command("fit", csv_path, *arguments, "--memory", "100K")
    assert "kept on disk" in process.stderr
    on_disk, in_memory = (
        fit_json(csv_path, *arguments, "--memory", "100K"),
        fit_json(csv_path, *arguments),
    )
    tolerance = 1e-4 if "--l1-ratio" in arguments else 1e-9
    assert_allclose(flatten_numbers(on_disk), flatten_numbers(in_memory), tolerance, 1e-12)


def test_pipe_and_arrow_stream_spill(csv_path, mixed_frame):
    expected = fit_json(csv_path, "y ~ a + b + g")
    assert fit_json("-", "y ~ a + b + g", "--memory", "1M", stdin=csv_path.read_bytes()) == expected
    stream = pa.Table.from_pandas(mixed_frame).to_reader(1000)
    result = oddsfit.fit("y ~ a + b + g", stream, memory="0.5M")
    assert result.reading == "kept on disk, to save memory"
    assert_allclose(flatten_numbers(result.to_dict()), flatten_numbers(expected), 1e-9)


def test_error_in_spilled_data_names_its_line(csv_path, write_file):
    text = csv_path.read_text() + "1,1,0,1,1,1,p,1,1,1,1,1\n"
    process = run_command(
        "fit", write_file(text), "y ~ a + g + I(1 / (b - a + 1))", "--memory", "100K"
    )
    assert_command_fails(process, f"line {ROW_COUNT + 2}", "infinite")


def run_with_rlimit(resource_id, size, *arguments, **options):
    def set_limit():
        resource.setrlimit(resource_id, (size, size))

    command = [COMMAND, "fit", *arguments]
    return subprocess.run(
        command, preexec_fn=set_limit, capture_output=True, text=True, check=False, **options
    )


def test_full_disk_error_names_tmpdir(csv_path, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    process = run_with_rlimit(
        resource.RLIMIT_FSIZE, 50_000, csv_path, "y ~ a + b", "--memory", "100K", env=environment
    )
    assert_command_fails(process, str(tmp_path), "TMPDIR")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif("ODDSFIT_COMMAND" in os.environ, reason="sanitisers map terabytes")
def test_data_rlimit_triggers_spilling(write_file):
    csv_path = write_file("y,a,b,c,d,e,f,g\n" + "1,1,2,3,4,5,6,7\n0,1,2,3,4,5,6,7\n" * 2_500_000)
    process = run_with_rlimit(
        resource.RLIMIT_DATA, 450 << 20, csv_path, "y ~ .", env={"OMP_NUM_THREADS": "1"}
    )
    assert (process.returncode, "kept on disk" in process.stderr) == (0, True)


def test_killed_process_leaves_no_file(csv_path, tmp_path):
    command = [COMMAND, "fit", "-", "y ~ a", "--memory", "100K"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as process:
        process.stdin.write(csv_path.read_bytes())
        open_paths = [os.readlink(entry) for entry in os.scandir(f"/proc/{process.pid}/fd")]
        process.kill()
    assert any(str(tmp_path) in name for name in open_paths)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(csv_path, on_terminal):
    reader, writer = pty.openpty() if on_terminal else os.pipe()
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": writer}
    with subprocess.Popen(
        [COMMAND, "fit", "-", "y ~ a"], **streams, env={"TERM": "xterm"}
    ) as process:
        process.stdin.write(csv_path.read_bytes()[:200_000])
        time.sleep(0.8)
        process.stdin.write(csv_path.read_bytes()[200_000:])
    os.close(writer)
    output = os.read(reader, 1000)
    os.close(reader)
    assert (b"Reading [" in output and output.endswith(b"\r\x1b[K")) if on_terminal else not output
