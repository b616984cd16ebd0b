import json
import pickle
import sys

import numpy as np
import pytest

from likecase import Archive, Query
from likecase.encoding import loader_of
from likecase.errors import ArchiveError, EncoderError, QueryError
from likecase.features.image.encoder import DEFAULT
from tests.features.backbones.models import WIDTH, pictures, write_onnx
from tests.io import files


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for number, picture in enumerate(pictures(5)):
        files.save(folder / f"{number}.png", files.picture_bytes(picture))
    return folder


@pytest.fixture(autouse=True)
def few_pictures(monkeypatch):
    monkeypatch.setattr("likecase.features.image.custom_model.CALIBRATION_PICTURES", 6)


@pytest.fixture
def model(tmp_path):
    return write_onnx(tmp_path / "model.onnx")


def created(tmp_path, encoder):
    with Archive(tmp_path / "archive", encoder=str(encoder)) as archive:
        return archive.path


def dimmed(number):
    return pictures(5)[number] // 4 * 3 + pictures(5)[number] % 2


def recorded_as(folder, name):
    with Archive(folder) as archive:
        return getattr(archive.catalog.descriptors.encoder, name, None)


def test_the_choice_sticks_before_the_first_image(tmp_path, model, scans):
    with Archive(created(tmp_path, model)) as archive:
        assert archive.info().encoder.startswith("model.onnx@")
        assert archive.add(scans).added == 5
        assert archive.search(dimmed(2))[0].path == scans / "2.png"
        hit = archive.search(Query(scans / "3.png", box=(8, 8, 30, 30)))[0]
        assert hit.path == scans / "3.png"
        assert hit.box is not None


def test_default_names_the_encoder_that_archives_get_unasked(archive, tmp_path):
    Archive(archive.path, encoder="default").close()
    assert recorded_as(created(tmp_path, "default"), "name") == archive.info().encoder == DEFAULT


def test_an_archive_refuses_any_other_encoder(archive, tmp_path, model):
    for other in (model, "someone/model"):
        with pytest.raises(ArchiveError, match=f"made with the encoder {DEFAULT}, not"):
            Archive(archive.path, encoder=str(other))
    folder = created(tmp_path, model)
    for other in ("default", "someone/model", write_onnx(tmp_path / "other.onnx", seed=1)):
        with pytest.raises(ArchiveError, match=r"made with the encoder model\.onnx@"):
            Archive(folder, encoder=str(other))
    with Archive(folder) as opened, pytest.raises(ArchiveError, match="cannot be compared"):
        opened.add_vectors(np.ones((1, 4)), {"path": ["a"]})


@pytest.mark.parametrize("changed", ["model.onnx", "weights.bin"])
def test_changed_weights_are_refused(changed, tmp_path, scans):
    apart = {"save_as_external_data": True, "location": "weights.bin"}
    folder = created(tmp_path, write_onnx(tmp_path / "model.onnx", **apart))
    with (tmp_path / changed).open("r+b") as file:
        file.write(b"1234")
    with Archive(folder) as archive:
        with pytest.raises(EncoderError, match="has changed since"):
            archive.add(scans)
        assert len(archive) == 0


def test_a_moved_model_is_found_again_by_naming_it(tmp_path, model, scans):
    folder = created(tmp_path, model)
    name, moved = recorded_as(folder, "name"), model.rename(tmp_path / "moved.onnx")
    with Archive(folder) as archive, pytest.raises(EncoderError, match="name its new place"):
        archive.add(scans)
    with Archive(created(tmp_path, moved)) as archive:
        assert (archive.add(scans).added, archive.info().encoder) == (5, name)


def test_a_model_without_patch_tokens_says_which_methods_it_lacks(tmp_path, scans):
    folder = created(tmp_path, write_onnx(tmp_path / "model.onnx", gives="embedding"))
    assert recorded_as(folder, "dimensions") == WIDTH
    with Archive(folder) as archive:
        archive.add(scans)
        assert archive.search(dimmed(1))[0].path == scans / "1.png"
        with pytest.raises(QueryError, match="lacks the region and locate methods"):
            archive.search(Query(scans / "3.png", box=(8, 8, 30, 30)))


@pytest.mark.parametrize("gives", ["map", "embedding"])
def test_outlines_are_imported_whatever_the_model_gives(gives, tmp_path, scans):
    mask = np.zeros_like(pictures(1)[0])
    mask[10:30, 10:30] = 255
    files.save(tmp_path / "mask.png", files.picture_bytes(mask))
    table = files.save(tmp_path / "cases.csv", f"path,mask\n{scans}/0.png,mask.png\n".encode())
    with Archive(created(tmp_path, write_onnx(tmp_path / "model.onnx", gives=gives))) as archive:
        assert archive.add(table).regions == 1
        assert archive.search(Query(scans / "0.png", mask=mask), method="shape")[0].exact


def test_an_onnx_file_states_its_own_preprocessing(tmp_path):
    stated = {"side": "48", "mean": "0.25", "std": "0.5"}
    shape = "batch", 1, "rows", "columns"
    model = write_onnx(tmp_path / "grey.onnx", gives="channels last", shape=shape, stated=stated)
    recorded = json.loads(recorded_as(created(tmp_path, model), "preprocessing"))
    assert recorded == {"side": 48, "mean": [0.25], "deviation": [0.5]}


@pytest.mark.parametrize("batch", [1, "batch"])
def test_another_machine_or_a_batch_gets_the_same_encoder(batch, tmp_path):
    model = write_onnx(tmp_path / "model.onnx", shape=(batch, 3, 64, 64))
    with Archive(created(tmp_path, model)) as archive:
        loader = loader_of(archive.catalog.descriptors.encoder)
        expected, sent = [loader().encode([each])[0] for each in pictures(3)], pickle.dumps(loader)
    encoded = pickle.loads(sent)().encode(pictures(3))
    assert [each.codes for each in encoded] == [each.codes for each in expected]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"gives": "noise"}, "another result each time"),
        ({"gives": "nan"}, "NaN"),
        ({"shape": (1, 3, 64, 32)}, r"takes tensor\(float\) \[1, 3, 64, 32\]"),
        ({"stated": {"mean": "grey"}}, "cannot use"),
    ],
)
def test_an_unfit_model_is_refused_and_nothing_is_recorded(options, said, tmp_path):
    with pytest.raises(EncoderError, match=said):
        created(tmp_path, write_onnx(tmp_path / "model.onnx", **options))
    assert recorded_as(tmp_path / "archive", "name") is None


@pytest.mark.parametrize(
    ("contents", "given", "said"),
    [
        ({}, "fastest", "there is no encoder fastest: give default"),
        ({}, "models/gone.onnx", "there is no encoder"),
        ({"m.onnx": "text"}, "m.onnx", "cannot use"),
        ({"m/README": ""}, "m", "holds no transformers, timm or OpenCLIP model"),
        ({"m/config.json": "{"}, "m", r"cannot read .*config\.json"),
        ({"m/config.json": '{"model_type": "bert"}'}, "m", "is it a model of images"),
        ({"m/open_clip_config.json": "{}", "m/open_clip_pytorch_model.bin": ""}, "m", "pickle"),
        ({"m/config.json": '{"architecture": "a"}', "m/model.safetensors": ""}, "m", r"\[torch\]"),
    ],
)
def test_what_is_no_encoder_is_explained(contents, given, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "timm", None)
    for name, text in contents.items():
        files.save(tmp_path / name, text.encode())
    with pytest.raises(EncoderError, match=said):
        created(tmp_path, given)


def test_the_command_line_chooses_an_encoder(cli, tmp_path, model, scans):
    place = "--archive", tmp_path / "archive"
    assert cli("add", scans, "--encoder", model, *place).status == 0
    assert "model.onnx@" in cli("info", *place).out
    refused = cli("add", scans, "--encoder", "default", *place)
    assert refused.status
    assert "was made with the encoder" in refused.err
