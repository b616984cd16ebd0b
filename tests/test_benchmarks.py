import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_benchmark_finds_what_it_imports():
    """The peers are left out, since they have an environment of their own."""
    names = [file.stem for file in ROOT.glob("benchmarks/*.py") if not file.stem.startswith("peer")]
    script = "; ".join(f"import benchmarks.{name}" for name in names)
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
