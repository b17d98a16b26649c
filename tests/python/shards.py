"""Fits to shards in this process, with the same calls that Spark's executors make."""

import itertools
import json
import math
import re

import pyarrow as pa

import oddsfit
from oddsfit import _core
from oddsfit._fit import ExternalData
from oddsfit._options import MODEL

# These depend on the solver's iterates, or on the rows of a subsample.
IGNORED_KEYS = {"iterations", "habits", "fingerprint", "direction", "root"}
MAGNIFIED = re.compile("p_value|odds_ratio")


class Shards:
    """`before_round(self)` may delete files, which are then saved again."""

    def __init__(self, tables, directory, before_round=None):
        self.tables, self.before_round = tables, before_round
        self.paths = [directory / f"{k}.shard" for k in range(len(tables))]
        self.round_count, self.max_reply_size, self.digests = 0, 0, {}

    def serve_request(self, k, formula, options, request):
        path = bytes(self.paths[k])
        if not self.paths[k].exists():
            stream = self.tables[k].__arrow_c_stream__()
            digest = _core.save_shard(stream, formula, options, k, path)
            assert self.digests.setdefault(k, digest) == digest
        reply = _core.serve_request(path, formula, options, request)
        if self.round_count % 3 == k:  # as when a task is retried
            assert _core.serve_request(path, formula, options, request) == reply
        self.max_reply_size = max(self.max_reply_size, len(reply))
        return reply

    def fit(self, formula, **keywords):
        def fit_model(options):
            def run_round(request):
                self.round_count += 1
                if self.before_round:
                    self.before_round(self)
                replies = [
                    self.serve_request(k, formula, options, request) for k in range(len(self.paths))
                ]
                return _core.merge_replies([_core.merge_replies(replies[:2]), *replies[2:]])

            columns = self.tables[0].slice(0, 0).__arrow_c_stream__()
            return _core.fit_shards(columns, formula, options, run_round)

        try:
            return oddsfit.fit(formula, ExternalData(fit_model), **keywords)
        finally:
            for path in self.paths:
                path.unlink(missing_ok=True)


def split_table(data, boundaries=(0, 0.02, 0.02, 0.7, 1)):
    """By default the shards are skewed, and one is empty."""
    table = pa.table(data)
    ends = [round(boundary * len(table)) for boundary in boundaries]
    return [table.slice(a, b - a) for a, b in itertools.pairwise(ends)]


def parse_model_file(result):
    return json.loads(_core.format_report(result._model, MODEL))


def assert_same_fit(result, expected):
    """The JSON and the saved model agree to 1e-8."""

    def compare_values(actual, expected, location):
        if isinstance(expected, dict):
            assert actual.keys() == expected.keys(), location
            for key in expected.keys() - IGNORED_KEYS:
                compare_values(actual[key], expected[key], f"{location}.{key}")
        elif isinstance(expected, list):
            for k, pair in enumerate(zip(actual, expected, strict=True)):
                compare_values(*pair, f"{location}[{k}]")
        elif isinstance(expected, float):
            # A p-value magnifies an error in z by z squared, and an odds ratio by its logarithm.
            magnified = (
                2 * abs(math.log(expected)) if expected > 0 and MAGNIFIED.search(location) else 1
            )
            assert math.isclose(
                actual, expected, rel_tol=1e-8 * max(1, magnified), abs_tol=1e-10
            ), f"{location}: {actual} against {expected}"
        else:
            assert actual == expected, location

    compare_values(result.to_dict(), expected.to_dict(), "")
    compare_values(parse_model_file(result), parse_model_file(expected), "")
