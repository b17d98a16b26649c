"""Writes small Stata, SPSS and SAS files through ReadStat."""

import ctypes
import ctypes.util

library = ctypes.CDLL(ctypes.util.find_library("readstat"))
STRING, DOUBLE = 0, 5
NO_COMPRESSION, ROW_COMPRESSION, ZLIB_COMPRESSION = range(3)


def call_readstat(name, *arguments):
    """Calls readstat_<name>, with Python strings and numbers converted to C types."""
    function = getattr(library, f"readstat_{name}")
    returns_pointer = name in ("writer_init", "add_variable", "add_label_set")
    function.restype = ctypes.c_void_p if returns_pointer else ctypes.c_int
    converters = {str: str.encode, float: ctypes.c_double, int: ctypes.c_long}
    result = function(
        *(
            converters.get(type(argument), lambda argument: argument)(argument)
            for argument in arguments
        )
    )
    return ctypes.c_void_p(result) if returns_pointer else result


def write_stat_file(
    path, columns, labels=None, formats=None, missing=None, compression=NO_COMPRESSION, version=None
):
    """The path's extension selects the format. A value may be None, or a Stata tag such as b"a"."""
    extension, chunks = path.suffix[1:], []
    collect_chunk = ctypes.CFUNCTYPE(
        ctypes.c_ssize_t, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p
    )(lambda data, length, _: chunks.append(ctypes.string_at(data, length)) or length)
    writer, variables = call_readstat("writer_init"), []
    call_readstat("set_data_writer", writer, collect_chunk)
    call_readstat("writer_set_compression", writer, compression)
    if version:
        call_readstat("writer_set_file_format_version", writer, version)
    label_sets = {
        name: call_readstat(
            "add_label_set", writer, 3 if extension == "dta" else DOUBLE, f"{name}F"
        )
        for name in labels or {}
    }
    for name, label_set in label_sets.items():
        for code, label in labels[name].items():
            value_type, value = ("int32", code) if extension == "dta" else ("double", float(code))
            call_readstat(f"label_{value_type}_value", label_set, value, label)
    for name, values in columns.items():
        variable = call_readstat(
            "add_variable", writer, name, STRING if isinstance(values[0], str) else DOUBLE, 8
        )
        variables.append(variable)
        if name in label_sets:
            call_readstat("variable_set_label_set", variable, label_sets[name])
        if name in (formats or {}):
            call_readstat("variable_set_format", variable, formats[name])
        if name in (missing or {}):
            call_readstat("variable_add_missing_double_value", variable, float(missing[name]))
    rows = list(zip(*columns.values(), strict=True))
    assert not call_readstat(
        f"begin_writing_{extension}", writer, None, *[len(rows)] * (extension != "sas7bcat")
    )
    for row in rows:
        assert not call_readstat("begin_row", writer)
        for variable, value in zip(variables, row, strict=True):
            if value is None:
                call_readstat("insert_missing_value", writer, variable)
            elif isinstance(value, bytes):
                call_readstat("insert_tagged_missing_value", writer, variable, value[0])
            elif isinstance(value, str):
                call_readstat("insert_string_value", writer, variable, value)
            else:
                call_readstat("insert_double_value", writer, variable, float(value))
        call_readstat("end_row", writer)
    assert not call_readstat("end_writing", writer)
    call_readstat("writer_free", writer)
    path.write_bytes(b"".join(chunks))
    return path
