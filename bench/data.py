"""The benchmark inputs. All except Fashion-MNIST are simulated."""

import gzip
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfTransformer

FASHION_MNIST_DIRECTORY = Path("/usr/share/datasets/fashion-mnist")


def draw_outcomes(eta, rng, std=1.5, mean=-0.5):
    """The true log odds are `eta`, scaled to the standard deviation `std`, plus `mean`."""
    return (rng.random(len(eta)) < expit(std * eta / eta.std() + mean)).astype(float)


def draw_classes(eta, rng, std=1.5):
    """Draws from the softmax of `eta`, scaled to the standard deviation `std` (Gumbel-max)."""
    return (std * eta / eta.std() + rng.gumbel(size=eta.shape)).argmax(1)


def draw_sparse_coefficients(column_count, nonzero_count, rng):
    coefficients = np.zeros(column_count)
    values = rng.standard_normal(nonzero_count)
    coefficients[rng.choice(column_count, nonzero_count, replace=False)] = values
    return coefficients


def simulate_dense(row_count, column_count, is_correlated=False, has_raw_units=False, seed=0):
    """Correlated columns are AR(1) with coefficient 0.9. Raw units have scales from 0.1 to 1000."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((row_count, column_count))
    if is_correlated:
        lag = np.abs(np.subtract.outer(np.arange(column_count), np.arange(column_count)))
        x = x @ np.linalg.cholesky(0.9**lag).T
    y = draw_outcomes(x @ rng.standard_normal(column_count), rng)
    if has_raw_units:
        x += rng.uniform(-3, 3, column_count)
        x *= 10 ** rng.uniform(-1, 3, column_count)
    return x, y


def simulate_sparse_model(row_count, column_count, nonzero_count, seed=0):
    """Dense AR(1) columns with coefficient 0.5, of which `nonzero_count` affect the outcome."""
    rng = np.random.default_rng(seed)
    x = lfilter([1], [1, -0.5], rng.standard_normal((row_count, column_count)))
    x = np.ascontiguousarray(x)
    eta = x @ draw_sparse_coefficients(column_count, nonzero_count, rng)
    return x, draw_outcomes(eta, rng, std=3)


def simulate_text(row_count=400_000, word_count=50_000, topic_count=100, seed=0):
    """Returns tf-idf rows of unit length in CSR format, and their outcomes.

    Document lengths are log-normal, and word frequencies follow Zipf's law. Each document has two
    topics, which supply 40% of its words; each topic has its own ranking of the vocabulary. 10% of
    the words affect the outcome.
    """
    rng = np.random.default_rng(seed)
    lengths = 3 + rng.lognormal(4.165, 0.7, row_count).astype(int)
    row = np.repeat(np.arange(row_count, dtype=np.int32), lengths)
    zipf = 1 / np.arange(1, word_count + 1)
    word = rng.choice(word_count, len(row), p=zipf / zipf.sum()).astype(np.int32)
    rankings = np.argsort(rng.exponential(size=(topic_count, word_count)) / np.sqrt(zipf))
    is_topical = rng.random(len(row)) < 0.4
    row_topics = rng.integers(topic_count, size=(row_count, 2))
    topic = row_topics[row[is_topical], rng.integers(2, size=is_topical.sum())]
    word[is_topical] = rankings[topic, word[is_topical]]
    column = rng.permutation(word_count).astype(np.int32)[word]  # not in order of frequency
    counts = sparse.csr_matrix((np.ones(len(row)), (row, column)), shape=(row_count, word_count))
    x = TfidfTransformer().fit_transform(counts)
    eta = x @ draw_sparse_coefficients(word_count, word_count // 10, rng)
    return x, draw_outcomes(eta - eta.mean(), rng, std=3)


def load_fashion_mnist():
    """Returns the 60,000 training images, with pixels in [0, 1], and their classes."""

    def read_idx_file(name, header_bytes):
        contents = gzip.decompress((FASHION_MNIST_DIRECTORY / name).read_bytes())
        return np.frombuffer(contents, np.uint8, -1, header_bytes)

    pixels = read_idx_file("train-images-idx3-ubyte.gz", 16)
    classes = read_idx_file("train-labels-idx1-ubyte.gz", 8)
    return pixels.reshape(len(classes), -1) / 255, classes.astype(int)
