"""Runs exported scoring code. Each runner takes a result and a data frame, and returns the
probabilities of the frame's rows."""

import ctypes
import os
import sqlite3
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

POSTGRES_BIN_DIRECTORY = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
POSTGRES_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMPTZ"}


def compile_source(source, language, standard, *options):
    warnings = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    command = ["cc", f"-std={standard}", *warnings, "-x", language, "-", *options]
    subprocess.run(command, input=source, check=True)


def load_exported_library(result):
    """Also checks that the source compiles without warnings as C99, C11 and C++11."""
    source = result.export("c").encode("ascii")
    compile_source(source, "c", "c11", "-fsyntax-only")
    compile_source(source, "c++", "c++11", "-fsyntax-only")
    with tempfile.TemporaryDirectory() as directory:
        path = f"{directory}/model.so"
        compile_source(source, "c", "c99", "-O1", "-shared", "-fPIC", "-o", path, "-lm")
        return ctypes.CDLL(path)


def read_name_array(library, symbol):
    address = ctypes.addressof(ctypes.c_char_p.in_dll(library, symbol))
    names = ctypes.cast(address, ctypes.POINTER(ctypes.c_char_p))
    return [name.decode() for name in takewhile(lambda name: name is not None, names)]


def predict_in_c(result, frame):
    library = load_exported_library(result)
    numeric_names, text_names, classes = (
        read_name_array(library, f"model_{suffix}") for suffix in ("numbers", "labels", "outcomes")
    )
    has_numbered_columns = not numeric_names and not text_names
    numbers = frame.select_dtypes("number") if has_numbered_columns else frame[numeric_names]
    numbers, labels = np.ascontiguousarray(numbers.astype(float)), frame[text_names].to_numpy()
    probabilities = np.empty((len(frame), len(classes)))
    for row_numbers, row_labels, output in zip(numbers, labels, probabilities, strict=True):
        encoded = [None if pd.isna(label) else str(label).encode() for label in row_labels]
        strings = (ctypes.c_char_p * len(encoded))(*encoded)
        if result.labels:
            library.model_probabilities(row_numbers.ctypes, strings, output.ctypes)
        else:
            library.model_probability.restype = ctypes.c_double
            output[0] = library.model_probability(row_numbers.ctypes, strings)
    return probabilities if result.labels else probabilities[:, 0]


def extract_probabilities(result, rows):
    """`rows` has the columns of the predict command."""
    return np.array([row[2:] if result.labels else row[0] for row in rows], float)


def predict_in_sqlite(result, frame):
    database = sqlite3.connect(":memory:")
    frame.to_sql("data", database, index=False)
    return extract_probabilities(result, database.execute(result.export("sql")).fetchall())


def predict_in_duckdb(result, frame):
    database = duckdb.connect()
    database.register("data", frame)
    return extract_probabilities(result, database.execute(result.export("sql")).fetchall())


def quote_sql(text, quote):
    return quote + text.replace(quote, 2 * quote) + quote


def format_postgres_table(frame):
    """Returns the statements that create the temporary table `data` from `frame`."""
    columns = ", ".join(
        quote_sql(name, '"') + " " + POSTGRES_TYPES.get(frame[name].dtype.kind, "TEXT")
        for name in frame
    )
    values = ", ".join(
        "(" + ", ".join("NULL" if pd.isna(x) else quote_sql(str(x), "'") for x in row) + ")"
        for row in frame.itertuples(index=False)
    )
    return f"CREATE TEMP TABLE data ({columns}); INSERT INTO data VALUES {values};\n"


@contextmanager
def start_postgres():
    """Starts a server that listens only on a socket in a private directory, and yields a runner."""
    user_option = {"user": "nobody"} if os.geteuid() == 0 else {}

    def run_tool(name, *arguments, script=None):
        process = subprocess.run(
            [POSTGRES_BIN_DIRECTORY / name, *arguments],
            input=script,
            cwd=directory,
            capture_output=True,
            check=False,
            **user_option,
        )
        assert process.returncode == 0, process.stderr.decode()
        return process.stdout.decode()

    def predict_in_postgres(result, frame):
        script = format_postgres_table(frame) + result.export("sql")
        options = ["-XAtq0", "-F", "\1", "-P", "null=nan", "-v", "ON_ERROR_STOP=1"]
        output = run_tool(
            "psql", "-h", directory, "-U", "test", *options, "postgres", script=script.encode()
        )
        return extract_probabilities(result, [row.split("\1") for row in output.split("\0")[:-1]])

    with tempfile.TemporaryDirectory() as directory:
        if user_option:
            subprocess.run(["chown", "nobody", directory], check=True)
        run_tool("initdb", "-N", "-U", "test", "-E", "UTF8", "--no-locale", "data")
        server_options = f"-c listen_addresses= -c jit=off -c timezone=UTC -k {directory}"
        run_tool("pg_ctl", "-D", "data", "-l", "log", "-o", server_options, "start")
        try:
            yield predict_in_postgres
        finally:
            run_tool("pg_ctl", "-D", "data", "-m", "immediate", "stop")
