"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer

import likecase
from likecase.cli import build_app
from likecase.evaluation.simulation import simulate_patient, write_series
from tests.io.files import nifti_bytes, save

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(<!-- not run: .+ -->\n *)?```(sh|python)\n(?s:(.*?))```")
REFERENCE = (ROOT / "docs/reference.md").read_text()
MAY_FIND_FAULT = {"audit": (1, 3), "duplicates": (1, 3), "remove": (1,)}


def examples(page):
    return [(kind, code) for skip, kind, code in BLOCK.findall(page.read_text()) if not skip]


@pytest.fixture(scope="module")
def desk(cases, tmp_path_factory):
    """A folder with the files that the manual speaks of, and an archive of them."""
    folder = tmp_path_factory.mktemp("desk")
    shutil.copytree(cases.parent, folder / "scans", ignore=shutil.ignore_patterns("*.csv"))
    with cases.open() as source, (folder / "cases.csv").open("w", newline="") as table:
        writer = csv.writer(table)
        writer.writerow(["path", "mask", "class", "label", "split"])
        for number, row in enumerate(csv.DictReader(source)):
            files = [row[name] and f"scans/{row[name]}" for name in ("path", "mask")]
            writer.writerow([*files, row["class"], row["finding"], ["train", "test"][number // 36]])
    scan = simulate_patient(1, seed=6, slices=4, size=128)
    shutil.copy(write_series(scan, folder / "dicom/series-3")[0], folder / "query.dcm")
    save(folder / "mr.nii.gz", nifti_bytes(scan.pixels))
    save(folder / "lesion.nii.gz", nifti_bytes(scan.lesion.astype(np.uint8)))
    chest = simulate_patient(4, seed=5, slices=3, size=128)
    save(folder / "ct_part.nii.gz", nifti_bytes(chest.pixels[1:]))
    with likecase.Archive(folder / "scans.likecase") as archive:
        archive.add(folder / "cases.csv")
    return folder


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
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
                for line in code.splitlines():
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", text.replace(" ", "-")) for text in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if page.name not in PAGES[0].read_text()] == []


def test_the_reference_has_every_command_and_option():
    for name, command in typer.main.get_command(build_app()).commands.items():
        [row] = re.findall(rf"^\| \[?`{name}`.*", REFERENCE.split("## Python")[0], re.MULTILINE)
        params = [
            p for c in (command, *getattr(command, "commands", {}).values()) for p in c.params
        ]
        options = {o for p in params for o in p.opts + p.secondary_opts if o[:2] == "--"}
        assert set(re.findall(r"--[\w-]+", row)) == options - {"--archive"}, name


def test_the_reference_has_every_method_and_setting():
    source = "".join(file.read_text() for file in (ROOT / "src").rglob("*.py"))
    methods = [name for name in vars(likecase.Archive) if not name.startswith("_")]
    for name in {*methods, *likecase.__all__, *re.findall(r"LIKECASE_[A-Z_]+", source)}:
        assert re.search(rf"[`.]{name}[`(]", REFERENCE), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_modules_that_a_page_names_exist(page):
    named = re.findall(r"`([\w/]+\.py)`", page.read_text())
    assert [
        n for n in named if not any((f / n).exists() for f in (ROOT, ROOT / "src/likecase"))
    ] == []
