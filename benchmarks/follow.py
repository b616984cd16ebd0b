"""Follow real tumours into made-up further studies of their patients.

No public set here has several studies of one patient. So each glioma scan is turned, tilted, moved,
cut into other slices and given other contrast and noise. In its earlier study, the tumour is also
replaced by the other hemisphere's tissue. Neither study has an outline.
"""

from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from benchmarks.public_data import parser
from likecase import Archive, Query
from likecase.arrays import Affine, Floats

STEP = 5.0
STUDIES = {"earlier": "2020-03-01", "later": "2022-03-01"}


def rescanned(
    volume: Floats, affine: Affine, random: np.random.Generator
) -> tuple[nibabel.Nifti1Image, Affine]:
    """Return a scan in slices of STEP, and the map from the old one's voxels to its own."""
    sizes = np.abs(np.diag(affine)[:3])
    new_sizes = np.append(sizes[:2] * random.uniform(0.9, 1.1), STEP)
    shape = (*volume.shape[:2], round(volume.shape[2] * sizes[2] / STEP))
    turn = Rotation.from_euler("xyz", random.uniform(-1, 1, 3) * (5, 5, 10), degrees=True)
    to_old = np.eye(4)
    to_old[:3, :3] = turn.as_matrix() * new_sizes / sizes[:, None]
    middles = (np.array(volume.shape) - 1) / 2, (np.array(shape) - 1) / 2
    to_old[:3, 3] = middles[0] - to_old[:3, :3] @ middles[1] + random.uniform(-12, 12, 3) / sizes
    scan = ndimage.affine_transform(volume / volume.max(), to_old, output_shape=shape, order=1)
    scan = scan ** random.uniform(0.8, 1.25) + random.normal(0, 0.01, shape)
    saved = np.diag([*(new_sizes * np.sign(np.diag(affine)[:3])), 1])
    return nibabel.Nifti1Image(scan.astype(np.float32), saved), np.linalg.inv(to_old)


def errors(archive: Archive, scan: Path, mask: Path, folder: Path, seed: int) -> dict[str, float]:
    """Add a patient's three studies, and return how far each hit is from the true place, in mm."""
    source, random = nibabel.load(scan), np.random.default_rng(seed)
    volume, tumour = source.get_fdata(), nibabel.load(mask).get_fdata() > 0
    soft = ndimage.gaussian_filter(ndimage.binary_dilation(tumour, iterations=2) * 1.0, (2, 2, 0))
    widest = tumour.sum(axis=(0, 1)).argmax()
    columns, rows = np.nonzero(tumour[..., widest])
    centre = [(columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2, widest, 1]
    table, truth = ["path,patient,date", f"{scan},{scan.name},2021-03-01"], {}
    for when, date in STUDIES.items():
        shown = volume + (when == "earlier") * soft * (volume[::-1] - volume)
        image, to_new = rescanned(shown, source.affine, random)
        nibabel.save(image, path := folder / f"{when}-{scan.name}".removesuffix(".gz"))
        table.append(f"{path},{scan.name},{date}")
        truth[when] = (to_new @ centre)[:3], image.header.get_zooms()
    (cases := folder / f"{scan.name}.csv").write_text("\n".join(table))
    archive.add(cases)
    found = {}
    for hit in archive.search(Query(scan, mask=mask), same_patient=True):
        (x0, y0, x1, y1), (place, sizes) = hit.box, truth[hit.details["when"]]
        error = np.subtract([(x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2, hit.frame], place) * sizes
        found[hit.details["when"]] = float(np.linalg.norm(error))
    return found


def main() -> None:
    given = parser(__doc__).parse_args()
    folder, source = (given.work / "follow").resolve(), (given.data / "gliomas").resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with Archive(folder / "archive") as archive:
        scans = sorted((source / "images").iterdir())
        found = [
            errors(archive, scan, source / "masks" / scan.name, folder, seed)
            for seed, scan in enumerate(scans)
        ]
    for when in STUDIES:
        own = [each[when] for each in found if when in each]
        print(
            f"{when}: {len(own)} of {len(found)} found; "
            f"median error {np.median(own):.1f} mm, largest {max(own):.1f} mm"
        )


if __name__ == "__main__":
    main()
