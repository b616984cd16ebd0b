"""Name the values of options in `--help` for what they are, and not for their Python types."""

from typing import Any

from typer.core import TyperCommand

VALUES = {
    "ADDRESS": "host dicom_host proxy_address ray",
    "CLASS": "class_name narrow",
    "DATE": "day since until",
    "FIELD": "field fold group include exclude learned suggest show",
    "FILE": "html mask hierarchy certificate key dicom_certificate dicom_key dicom_ca",
    "FOLDER": "archive",
    "ID": "id region passed hold patient",
    "ID|FILE": "like unlike",
    "MIB": "max_upload",
    "N": "k clusters depth frame limit patients queries seed shards slices undo",
    "SECONDS": "timeout sync_every",
    "SHARE": "teachers",
    "X0,Y0,X1,Y1": "box",
}
"""The options that each word stands for. Any other takes the last word of its own name."""
METAVARS = {name: word for word, names in VALUES.items() for name in names.split()}


class PlainHelpCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"argument": [], "option": []}
        for each in self.get_params(ctx):
            kind, name = each.param_type_name, each.name or ""
            if kind == "option" and not each.metavar:
                each.metavar = METAVARS.get(name, name.split("_")[-1].upper())
            if record := each.get_help_record(ctx):
                sections[kind].append((record[0].partition(" <")[0], record[1]))
        for kind, rows in sections.items():
            if rows:
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl(rows)
