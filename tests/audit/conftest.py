import numpy as np
import pytest


def clusters(patients=60, each=4, seed=0):
    """Return vectors and fields of three classes, in which a patient's images are alike."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), each)
    label = patient % 3
    vectors = 1.2 * random.normal(size=(3, 48))[label] + random.normal(size=(patients, 48))[patient]
    vectors += 0.4 * random.normal(size=vectors.shape) + 3
    fields = {
        "path": [f"/set/{n}.png" for n in range(len(patient))],
        "patient": [f"p{n}" for n in patient],
        "label": np.array(["cyst", "tumour", "none"])[label].tolist(),
    }
    return vectors, fields


@pytest.fixture
def labelled(empty):
    empty.add_vectors(*clusters())
    return empty
