"""The build stops on an unsupported toolchain, with a message that names the required version."""

import os
import subprocess

import pytest

from conftest import ROOT


def write_script(path, command):
    path.write_text(f"#!/bin/sh\n{command}\n")
    path.chmod(0o755)
    return str(path)


def run_failing_build(build_directory, environment):
    """Returns the error output of scripts/build, without CMake's line wrapping."""
    process = subprocess.run(
        [ROOT / "scripts" / "build", build_directory],
        env=os.environ | environment,
        text=True,
        capture_output=True,
        check=False,
    )
    assert process.returncode == 1
    return " ".join(process.stderr.split())


@pytest.mark.parametrize("version", ["3.25.1", "4.3.9"])
def test_build_rejects_old_cmake(tmp_path, version):
    write_script(tmp_path / "cmake", f"echo cmake version {version}")
    message = run_failing_build(tmp_path / "build", {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert "requires CMake 4.4 or later" in message
    assert version in message


@pytest.mark.parametrize(("variable", "compiler"), [("CC", "gcc"), ("CXX", "g++")])
def test_build_rejects_old_compiler(tmp_path, variable, compiler):
    # CMake reads the version of GCC from its predefined macros.
    command = f'exec {compiler} -w -U__GNUC__ -D__GNUC__=15 "$@"'
    fake_compiler = write_script(tmp_path / "compiler", command)
    message = run_failing_build(tmp_path / "build", {variable: fake_compiler})
    assert "requires GCC 16 or later" in message
    assert f"{fake_compiler} is GNU 15." in message
