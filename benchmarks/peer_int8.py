"""A stronger peer: all of DINOv2-small in int8 on ONNX Runtime, one picture on each core.

    python peer_int8.py export MODEL
    python peer_int8.py index FOLDER INDEX MODEL

It imports nothing of likecase, and PyTorch only to export.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import faiss
import numpy as np
import onnxruntime
import pydicom
from PIL import Image, ImageOps

SIDE = 224
MEAN, DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def export(model: str) -> None:
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModel

    network = AutoModel.from_pretrained("facebook/dinov2-small", attn_implementation="eager").eval()
    example = torch.zeros(1, 3, SIDE, SIDE)
    torch.onnx.export(network, (example,), model, input_names=["pixels"], dynamo=False)
    quantize_dynamic(model, model, op_types_to_quantize=["MatMul"], per_channel=True)


def pixels(path: Path) -> np.ndarray:
    if path.suffix == ".dcm":
        values = pydicom.dcmread(path).pixel_array.astype(np.float32)
        picture = Image.fromarray(np.uint8(255 * (values - values.min()) / max(np.ptp(values), 1)))
    else:
        picture = Image.open(path)
    square = np.asarray(ImageOps.fit(picture, (SIDE, SIDE)).convert("RGB"), np.float32)
    return ((square / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[np.newaxis]


def index(folder: str, index_file: str, model: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pooled = pool.map(lambda path: session.run(None, {"pixels": pixels(path)})[1], paths)
        vectors = np.concatenate(list(pooled))
    faiss.normalize_L2(vectors)
    flat = faiss.IndexFlatIP(vectors.shape[1])
    flat.add(vectors)
    faiss.write_index(flat, index_file)


if __name__ == "__main__":
    {"export": export, "index": index}[sys.argv[1]](*sys.argv[2:])
