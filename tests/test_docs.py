"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import csv
import inspect
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import typer
from PIL import Image

import likecase
from likecase.cli import build_app
from likecase.evaluation.simulation import simulate_patient, write_series
from tests.io.files import nifti_bytes, save

ROOT = Path(__file__).resolve().parents[1]
INDEX = ROOT / "docs/README.md"
MANUAL = sorted(INDEX.parent.rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
BLOCK = re.compile(r"(<!-- not run: .+ -->\n *)?```(sh|python)\n(?s:(.*?))```")
LINK = re.compile(r"\]\((?!https:)([^)#]*)#?([^)]*)\)")
COMMANDS = (ROOT / "docs/reference/commands.md").read_text()
PYTHON = (ROOT / "docs/reference/python.md").read_text()
MAY_FIND_FAULT = {"audit": (1, 3), "duplicates": (1, 3), "remove": (1,)}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    return [(kind, code) for skip, kind, code in BLOCK.findall(page.read_text()) if not skip]


def write_table(path, *rows):
    with path.open("w", newline="") as table:
        csv.writer(table).writerows(rows)


def write_picture(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.interp(pixels, (pixels.min(), pixels.max()), (0, 255)).astype("B")).save(
        path
    )


def write_guides_files(folder):
    """Write small stand-ins for the data sets and the spreadsheet of the guides."""
    nodules, tumours = [], []
    for number, name in enumerate(["0016", "0202", "0938"]):
        [pixels] = simulate_patient(5 + 12 * number, seed=7, slices=1).pixels
        write_picture(folder / f"lung-nodules/images/{name}.jpg", pixels)
        nodules.append([f"images/{name}.jpg", f"N{number}", "suspicious", 8])
        [pixels] = simulate_patient(1 + 12 * number, seed=7, slices=1, size=128).pixels
        tumours.append([f"tumours/train/glioma/{name}.jpg", f"T{number}"])
        write_picture(folder / tumours[-1][0], pixels)
    headings = ["path", "patient", "label", "diameter_mm"]
    write_table(folder / "lung-nodules/cases.csv", headings, *nodules)
    write_table(folder / "patients.csv", ["path", "patient"], *tumours)
    workbook = openpyxl.Workbook()
    workbook.active.append(["Patient ID", "Diagnosis", "History", "Teaching point"])
    patient = simulate_patient(1, seed=5, slices=1, size=128).patient
    workbook.active.append([patient, "brain tumour", "Headache.", "The rim enhances."])
    workbook.save(folder / "teaching.xlsx")


@pytest.fixture(scope="module")
def desk(cases, tmp_path_factory):
    """A folder with the files that the manual speaks of, and an archive of them."""
    folder = tmp_path_factory.mktemp("desk")
    shutil.copytree(cases.parent, folder / "scans", ignore=shutil.ignore_patterns("*.csv"))
    rows = [["path", "mask", "class", "label", "split"]]
    for number, row in enumerate(csv.DictReader(cases.read_text().splitlines())):
        files = [row[name] and f"scans/{row[name]}" for name in ("path", "mask")]
        rows.append([*files, row["class"], row["finding"], ["train", "test"][number // 36]])
    write_table(folder / "cases.csv", *rows)
    write_guides_files(folder)
    scan = simulate_patient(1, seed=6, slices=4, size=128)
    shutil.copy(write_series(scan, folder / "dicom/series-3")[0], folder / "query.dcm")
    save(folder / "mr.nii.gz", nifti_bytes(scan.pixels))
    save(folder / "lesion.nii.gz", nifti_bytes(scan.lesion.astype(np.uint8)))
    chest = simulate_patient(4, seed=5, slices=3, size=128)
    save(folder / "ct_part.nii.gz", nifti_bytes(chest.pixels[1:]))
    with likecase.Archive(folder / "scans.likecase") as archive:
        archive.add(folder / "cases.csv")
    return folder


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_the_examples_run(page, desk, cli, monkeypatch):
    before = set(desk.iterdir())
    shutil.copytree(desk / "scans.likecase", desk / "kept")
    monkeypatch.chdir(desk)
    names = {"likecase": likecase, "Query": likecase.Query}
    try:
        with likecase.Archive("scans.likecase") as names["archive"]:
            for kind, code in examples(page):
                if kind == "python":
                    exec(compile(code, page.name, "exec"), names)
                    continue
                for line in code.replace("\\\n", "").splitlines():
                    program, command, *arguments = shlex.split(line, comments=True)
                    assert (program, command != "serve") == ("likecase", True)
                    done = cli(command, *arguments)
                    assert done.status in {0, *MAY_FIND_FAULT.get(command, ())}, (
                        f"{line}: {done.err}"
                    )
    finally:
        names["archive"].close()
        shutil.rmtree("scans.likecase")
        Path("kept").rename("scans.likecase")
        for made in set(desk.iterdir()) - before:
            shutil.rmtree(made) if made.is_dir() else made.unlink()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for file, anchor in LINK.findall(page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", text.replace(" ", "-")) for text in headings]


def linked_from(*pages):
    return {(p.parent / file).resolve() for p in pages for file, _ in LINK.findall(p.read_text())}


def test_the_index_lists_every_page_and_the_readme_every_guide():
    assert set(MANUAL) - linked_from(INDEX) == {INDEX}
    assert {INDEX, *INDEX.parent.glob("guides/*.md")} <= linked_from(ROOT / "README.md")


def test_every_picture_is_shown():
    assert set(INDEX.parent.glob("images/*")) - linked_from(*PAGES) == set()


def test_the_reference_has_every_command_and_option():
    for name, command in typer.main.get_command(build_app()).commands.items():
        [row] = re.findall(rf"^\| \[?`{name}`.*", COMMANDS, re.MULTILINE)
        params = [
            p for c in (command, *getattr(command, "commands", {}).values()) for p in c.params
        ]
        options = {o for p in params for o in p.opts + p.secondary_opts if o[:2] == "--"}
        assert set(re.findall(r"--[\w-]+", row)) == options - {"--archive"}, name


def test_the_reference_has_every_method_and_setting():
    source = "".join(file.read_text() for file in (ROOT / "src").rglob("*.py"))
    methods = [name for name in vars(likecase.Archive) if not name.startswith("_")]
    for name in {*methods, *likecase.__all__, *re.findall(r"LIKECASE_[A-Z_]+", source)}:
        assert re.search(rf"[`.]{name}[`(]", COMMANDS + PYTHON), name


def test_the_reference_shows_the_methods_as_they_are_called():
    for name, method in inspect.getmembers(likecase.Archive, inspect.isfunction):
        if not name.startswith(("_", "search", "close")):
            _, *given = inspect.signature(method).parameters.values()
            bare = inspect.Signature([inspect.Parameter(each.name, each.kind) for each in given])
            assert f"`{name}{bare}`" in PYTHON


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_modules_that_a_page_names_exist(page):
    named = re.findall(r"`([\w/]+\.(?:py|js))`", page.read_text())
    assert [
        n for n in named if not any((f / n).exists() for f in (ROOT, ROOT / "src/likecase"))
    ] == []
