"""Models of the PyTorch libraries: small ones with seeded weights, and one from the hub."""

import json
import socket
import ssl

import numpy as np
import pytest
from PIL import Image

from likecase import Archive, Query
from likecase.errors import EncoderError
from likecase.features.backbones.model_files import ALLOW_PICKLE, ModelFiles
from likecase.features.backbones.square import Preprocessing
from likecase.features.image.calibration import dead_leaves
from likecase.features.image.custom_model import CustomModel
from likecase.features.text_tower import text_tower
from tests.features.backbones.models import relative_error

torch = pytest.importorskip("torch", reason="needs the extra torch")

PICTURE = np.random.default_rng(0).integers(40, 256, (32, 32, 3), np.uint8)
MEAN, DEVIATION = [0.4, 0.5, 0.6], [0.2, 0.3, 0.4]
BATCH = torch.from_numpy(Preprocessing(32, MEAN, DEVIATION).apply(PICTURE)[None])
LAYERS = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
VIT = LAYERS | {"image_size": 32, "patch_size": 8, "intermediate_size": 24}


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def transformers(tmp_path):
    stated = {"size": {"shortest_edge": 36}, "crop_size": {"height": 32, "width": 32}}
    stated |= {"image_mean": MEAN, "image_std": DEVIATION}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(stated))
    return pytest.importorskip("transformers", reason="needs the extra torch")


def tokens_of(folder):
    return CustomModel.of(ModelFiles(str(folder))).load().tokens([PICTURE])[0]


def close(array, tensor):
    return array.shape == tensor.shape and np.allclose(array, tensor, atol=1e-4)


def test_registers_are_left_out_of_the_patches(transformers, tmp_path):
    config = transformers.Dinov2WithRegistersConfig(**VIT, num_register_tokens=4)
    model = transformers.Dinov2WithRegistersModel(config).eval()
    model.save_pretrained(tmp_path)
    tokens, expected = tokens_of(tmp_path), model(BATCH)
    assert close(tokens.values, expected.last_hidden_state[0, 5:])
    assert close(tokens.embedding, expected.pooler_output[0])


def test_a_classifier_gives_its_class_token_not_an_untrained_pooler(transformers, tmp_path):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**VIT)).eval()
    model.save_pretrained(tmp_path)
    assert close(tokens_of(tmp_path).embedding, model.vit(BATCH).last_hidden_state[0, 0])


def test_clip_gives_its_image_embedding(transformers, tmp_path):
    text = LAYERS | {"vocab_size": 8, "intermediate_size": 24}
    config = transformers.CLIPConfig(text_config=text, vision_config=VIT, projection_dim=10)
    model = transformers.CLIPModel(config).eval()
    model.save_pretrained(tmp_path)
    expected = model.visual_projection(model.vision_model(BATCH).pooler_output)
    assert close(tokens_of(tmp_path).embedding, expected[0])


@pytest.mark.parametrize("family", ["CLIP", "Siglip"])
def test_words_find_pictures_without_a_report_by_the_text_tower(transformers, tmp_path, family):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    words = Tokenizer(models.WordLevel({"?": 0, "cyst": 1, "stone": 3, "end": 7}, unk_token="?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("$A end", special_tokens=[("end", 7)])
    words.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text('{"pad_token": "end"}')
    text = LAYERS | {"vocab_size": 8, "intermediate_size": 24, "max_position_embeddings": 4}
    text |= {"eos_token_id": 7, "bos_token_id": 0, "pad_token_id": 7}
    config = getattr(transformers, f"{family}Config")(text_config=text, vision_config=VIT)
    model = getattr(transformers, f"{family}Model")(config).eval()
    model.save_pretrained(tmp_path)
    (scans := tmp_path / "scans").mkdir()
    for number in range(5):
        Image.fromarray(dead_leaves(np.random.default_rng(number))).save(scans / f"{number}.png")
    expected = model(torch.tensor([[1, 7, 7, 7]]), BATCH).text_embeds[0].numpy()
    with Archive(tmp_path / "archive", encoder=str(tmp_path)) as archive:
        archive.add(scans)
        archive.label(1, {"report": "A cyst."})
        archive.label(2, {"report": "No cyst."})
        nearest = [hit.id for hit in archive.search(expected)]
        assert [hit.id for hit in archive.search(Query(text="cyst"), method="image")] == nearest
        hits = archive.search(Query(text="cyst"))
    assert [hit.id for hit in hits] == [1, *(image for image in nearest if image > 2)]
    assert hits[0].distance < 1 <= hits[1].distance


def test_a_checkpoint_that_lacks_weights_is_refused(transformers, tmp_path):
    transformers.ViTModel(transformers.ViTConfig(**VIT)).save_pretrained(tmp_path)
    transformers.ViTConfig(**VIT | {"num_hidden_layers": 2}).save_pretrained(tmp_path)
    with pytest.raises(EncoderError, match="lacks weights"):
        tokens_of(tmp_path)


def test_code_that_comes_with_a_model_is_never_run(transformers, tmp_path):
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.CustomModel"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(EncoderError, match="custom code"):
        tokens_of(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("architecture", "arguments", "as_rows"),
    [
        ("test_resnet", {"output_stride": 8}, lambda maps: maps.flatten(1).T),
        ("test_vit", {"img_size": 32, "patch_size": 8, "reg_tokens": 4}, lambda rows: rows[5:]),
    ],
)
def test_timm_gives_feature_maps_and_tokens(architecture, arguments, as_rows, tmp_path):
    timm = pytest.importorskip("timm", reason="needs the extra torch")
    from safetensors.torch import save_file

    model = timm.create_model(architecture, **arguments).eval()
    stated = model.pretrained_cfg | {"input_size": [3, 32, 32], "mean": MEAN, "std": DEVIATION}
    config = {"architecture": architecture, "model_args": arguments, "pretrained_cfg": stated}
    (tmp_path / "config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    tokens, features = tokens_of(tmp_path), model.forward_features(BATCH)
    assert close(tokens.values, as_rows(features[0]))
    assert close(tokens.embedding, model.forward_head(features, pre_logits=True)[0])


@pytest.mark.parametrize(
    ("vision", "patches"),
    [
        ({"layers": 1, "width": 64, "patch_size": 8}, 16),
        ({"timm_model_name": "test_vit", "timm_pool": "", "timm_proj": "linear"}, 4),
    ],
)
@pytest.mark.parametrize("pickled", [False, True])
def test_open_clip_gives_its_image_tower_alone(vision, patches, pickled, tmp_path, monkeypatch):
    open_clip = pytest.importorskip("open_clip", reason="needs the extra torch")
    from safetensors.torch import save_file

    sizes = {"embed_dim": 10, "vision_cfg": vision | {"image_size": 32}}
    model = open_clip.CLIP(**sizes, text_cfg={"layers": 1, "width": 16, "vocab_size": 8}).eval()
    config = {
        "model_cfg": sizes | {"text_cfg": {"hf_model_name": "never/fetched"}},
        "preprocess_cfg": {"mean": MEAN, "std": DEVIATION},
    }
    (tmp_path / "open_clip_config.json").write_text(json.dumps(config))
    if pickled:
        torch.save(model.state_dict(), tmp_path / "open_clip_pytorch_model.bin")
        monkeypatch.setenv(ALLOW_PICKLE, "1")
    else:
        save_file(model.state_dict(), tmp_path / "open_clip_model.safetensors")
    tokens = tokens_of(tmp_path)
    assert tokens.values.shape == (patches, 64)
    assert close(tokens.embedding, model.encode_image(BATCH)[0])


def test_open_clip_embeds_words_unless_its_text_tower_is_another_model(tmp_path):
    open_clip = pytest.importorskip("open_clip", reason="needs the extra torch")
    from safetensors.torch import save_file

    vision = {"layers": 1, "width": 64, "patch_size": 8, "image_size": 32}
    sizes = {"embed_dim": 10, "vision_cfg": vision, "text_cfg": {"layers": 1, "width": 16}}
    model = open_clip.CLIP(**sizes).eval()
    save_file(model.state_dict(), tmp_path / "open_clip_model.safetensors")

    def tower_of(stated):
        (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": stated}))
        return text_tower(CustomModel.of(ModelFiles(str(tmp_path))).as_json())

    expected = model.encode_text(open_clip.tokenize(["a cyst"]), normalize=True)[0]
    assert close(tower_of(sizes).embed("a cyst"), expected)
    assert tower_of(sizes | {"text_cfg": {"hf_model_name": "never/fetched"}}) is None


def test_a_batch_gives_what_each_picture_does_alone():
    """In half precision, where there is a GPU."""
    from likecase.features.backbones.pytorch import network_of

    module, batch = torch.nn.Conv2d(3, 6, 8, 8), np.vstack([BATCH, -BATCH])
    expected = module(torch.from_numpy(batch)).numpy()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    outputs = network_of(module, lambda module, batch: [module(batch)], device)(batch)
    assert relative_error(np.array(outputs)[:, 0], expected) < 0.01


def test_a_model_from_the_hub_is_pinned_and_then_needs_no_connection(transformers, monkeypatch):
    model = CustomModel.of(ModelFiles("facebook/dinov2-small"))
    assert len(model.revision) == 40
    attempts = []
    monkeypatch.setattr(ssl.SSLSocket, "send", lambda *sent: attempts.append(sent) or 1 / 0)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *host: attempts.append(host) or 1 / 0)
    assert CustomModel.of(ModelFiles("facebook/dinov2-small")) == model
    [tokens] = model.load().tokens([PICTURE])
    assert (tokens.values.shape, tokens.embedding.shape) == ((256, 384), (384,))
    assert not attempts
