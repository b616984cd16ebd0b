"""The script that a user would write: DINOv2-small through transformers, into a flat FAISS index.

    python peer.py index FOLDER INDEX
    python peer.py search FILE INDEX

It imports nothing of likecase, so that it can run in an environment of its own.
"""

import json
import sys
from pathlib import Path

import faiss
import numpy as np
import pydicom
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

MODEL = "facebook/dinov2-small"
BATCH = 16


def picture(path: Path) -> Image.Image:
    if path.suffix != ".dcm":
        return Image.open(path).convert("RGB")
    pixels = pydicom.dcmread(path).pixel_array.astype(np.float32)
    levels = 255 * (pixels - pixels.min()) / max(np.ptp(pixels), 1)
    return Image.fromarray(levels.astype(np.uint8)).convert("RGB")


def embed(paths: list[Path]) -> np.ndarray:
    processor = AutoImageProcessor.from_pretrained(MODEL)
    model = AutoModel.from_pretrained(MODEL).eval()
    batches = []
    with torch.inference_mode():
        for start in range(0, len(paths), BATCH):
            pictures = [picture(path) for path in paths[start : start + BATCH]]
            batches.append(model(**processor(pictures, return_tensors="pt")).pooler_output.numpy())
    vectors = np.concatenate(batches)
    faiss.normalize_L2(vectors)
    return vectors


def main(action: str, source: str, index_file: str) -> None:
    names = Path(f"{index_file}.json")
    if action == "index":
        paths = sorted(path for path in Path(source).rglob("*") if path.is_file())
        vectors = embed(paths)
        index = faiss.IndexFlatIP(vectors.shape[1])
        index.add(vectors)
        faiss.write_index(index, index_file)
        names.write_text(json.dumps([str(path) for path in paths]))
    else:
        known = json.loads(names.read_text())
        scores, [rows] = faiss.read_index(index_file).search(embed([Path(source)]), 10)
        for score, row in zip(scores[0], rows, strict=True):
            print(f"{score:.4f} {known[row]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
