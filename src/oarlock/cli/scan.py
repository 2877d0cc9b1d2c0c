"""`oarlock scan`."""

import json
import re
import textwrap
from pathlib import Path

import click

from oarlock.cli.output import printable
from oarlock.legacy.scan.schema import ModelEntry, NameEntry, Place, Report, ScriptEntry

_MOST_SHOWN = 6
_TITLES = {"missing": "Missing", "raises": "Always raises", "may raise": "Raises for some uses", "differs": "Differs"}
_GENERATIONS = {"v1": "v1 configuration (unsupported)", "v2": "paddle.v2", "1.6": "fluid 1.6", "1.8": "fluid 1.8"}


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--all", "everything", is_flag=True, help="List every entry and every use, not just the first few.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object with everything, for scripts.")
def scan(path: Path, everything: bool, as_json: bool) -> None:
    """Says what a repository needs in order to run, without running it.

    PATH is a folder or one file. The exit status is 0 if nothing was found in the way; 1 if a name is missing or
    always raises, or a saved model would not run; and otherwise 3 if a file could not be read.

    \b
    Examples:
      oarlock scan .
      oarlock scan train.py --all
      oarlock scan old_project --json > report.json
    """
    if not (path.is_dir() or path.is_file()):
        raise click.UsageError(f"{path} is neither a folder nor a regular file")
    from oarlock.legacy.scan import report

    found = report.scan(path)
    click.echo(json.dumps(found, indent=2) if as_json else printable(_text(found, everything)))
    raise SystemExit(found["status"])


def _text(report: Report, everything: bool) -> str:
    sections = {
        title: [_name(each, everything) for each in report["names"] if each["kind"] == kind]
        for kind, title in _TITLES.items()
    }
    models = sorted(report["models"], key=lambda each: not (each["unsupported"] or each["problems"]))
    sections["Saved models"] = [_model(each, everything) for each in models]
    sections["Libraries that are not installed"] = [
        [f"{each['module']}  {_place(each)}"] for each in report["not_installed"]
    ]
    sections["Not read"] = [[f"{each['file']}: {each['reason']}"] for each in report["unread"]]
    sections["Links out of the folder, not followed"] = [[each] for each in report["outward_links"]]
    sections["To run"] = list(map(_script, sorted(report["scripts"], key=_likeliest_first)))

    blocks = [_summary(report)]
    for title, entries in sections.items():
        shown = entries if everything else entries[:_MOST_SHOWN]
        lines = [f"{'    ' if at else '  '}{line}" for entry in shown for at, line in enumerate(entry)]
        lines += [f"  and {len(entries) - len(shown):,} more; --all lists them"] * (len(entries) > len(shown))
        blocks += ["\n".join([f"{title} ({len(entries):,})", *lines])] * bool(entries)
    return "\n\n".join([*blocks, _verdict(report)])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _summary(report: Report) -> str:
    old, uses = len(report["python2_files"]), report["generations"].items()
    first = f"{report['path']}: {_count(report['python_files'], 'Python file')}" + f", {old:,} in Python 2" * bool(old)
    first += f"; {_count(report['notebooks'], 'notebook')} left out" * bool(report["notebooks"])
    listed = ", ".join(f"{_GENERATIONS.get(name, f'Paddle {name}')} in {_count(n, 'file')}" for name, n in uses)
    return f"{first}\nGeneration: {listed}" if listed else first


def _place(entry: Place) -> str:
    return f"{entry['file']}:{entry['line']}" if entry["line"] else entry["file"]


def _name(entry: NameEntry, everything: bool) -> list[str]:
    uses = sorted(entry["uses"], key=lambda use: use["guarded"])
    places = [_place(use) + " (guarded)" * (use["guarded"] and entry["kind"] == "missing") for use in uses]
    if everything:
        return [entry["name"], *textwrap.wrap(entry["note"], 112), *places]
    more = f" and {len(places) - 1:,} more" * (len(places) > 1)
    return [f"{entry['name']}  {places[0]}{more}", *textwrap.wrap(entry["note"], 112, max_lines=2, placeholder=" ...")]


def _model(entry: ModelEntry, everything: bool) -> list[str]:
    lacking = [f"oarlock lacks its operators {', '.join(entry['unsupported'])}"] * bool(entry["unsupported"])
    problems = entry["problems"] if everything else entry["problems"][:1]
    return [f"{entry['path']}: {entry['format'] or 'cannot be opened'}", *lacking, *problems]


def _likeliest_first(script: ScriptEntry) -> tuple[bool, bool, int, str]:
    starts_work = re.search(r"(^|/)(train|main|run)[^/]*$", script["file"])
    return bool(script["blocked_by"]), not starts_work, script["file"].count("/"), script["file"]


def _script(entry: ScriptEntry) -> list[str]:
    reasons = "; ".join(f"{each['flag']} for {_place(each)}" for each in entry["flags"])
    first, *others = entry["blocked_by"] or [""]
    needs = f"it may stop at {first}" + f" and {_count(len(others), 'other name')}" * bool(others)
    generation = entry["generation"]
    release = f"as {_GENERATIONS.get(generation, f'Paddle {generation}')}, because {entry['reason']}"
    return [entry["command"], *[release] * bool(entry["reason"]), *[reasons] * bool(reasons), *[needs] * bool(first)]


def _verdict(report: Report) -> str:
    names = len({each["name"] for each in report["names"] if each["blocks"]})
    models = sum(bool(each["unsupported"] or each["problems"]) for each in report["models"])
    if names or models:
        obstacles = " and ".join(_count(n, noun) for n, noun in ((names, "name"), (models, "saved model")) if n)
        clear, scripts = sum(not each["blocked_by"] for each in report["scripts"]), len(report["scripts"])
        return f"In the way: {obstacles}." + f" Scripts that reach no such name: {clear:,} of {scripts:,}." * bool(
            names and scripts
        )
    where = " in the files that could be read" * bool(report["unread"])
    if report["generations"] or report["models"]:
        return f"Nothing was found in the way{where}."
    return f"No use of Paddle was found{where}."
