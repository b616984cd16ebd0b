from dataclasses import asdict

from likecase.cli.console import plain, print_json, print_table
from likecase.cli.options import DEFAULT_ARCHIVE, ArchiveOption, JsonOption, open_archive
from likecase.wording import counted


def command(archive: ArchiveOption = DEFAULT_ARCHIVE, json: JsonOption = False) -> None:
    """Say what an archive holds."""
    with open_archive(archive) as opened:
        info = opened.info()
    if json:
        print_json(asdict(info))
        return
    print(plain(f"{info.path}: {info.bytes / 1e6:,.1f} MB, format {info.format}"))
    print(plain(f"encoder: {info.encoder or 'none yet'}"))
    held = [counted(info.images, "image"), counted(info.series, "series")]
    held.append(counted(info.patients, "known patient"))
    held.append(f"{info.studies:,} known {'study' if info.studies == 1 else 'studies'}")
    held += [counted(count, f"{origin} region") for origin, count in info.regions.items()]
    print(", ".join(held))
    if info.learned:
        print(plain(f"learned metrics: {', '.join(info.learned)}"))
    if info.fields:
        print()
        print_table(
            ["field", "values", "commonest"],
            (
                [name, field.values, ", ".join(f"{v} ({n:,})" for v, n in field.commonest.items())]
                for name, field in info.fields.items()
            ),
        )
