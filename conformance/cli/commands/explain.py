import textwrap
from collections.abc import Iterator

import click

lazy from dsh_conformance.cases.registry import GROUPS, REGISTRY, list_group_cases

_INTRODUCTION = """\
# Cases

<!-- Written by `dsh-conformance explain --markdown`. Edit the cases, not this page. -->

`dsh-conformance explain CASE` prints the same text. `--only GROUP` or `--only CASE` runs just that.

| Outcome | Meaning |
|---|---|
| `pass` | The case ran and found no defect. |
| `fail` | A defect was observed. The case's control says what rules out the host and the machine as its cause. |
| `warn` | A risk that caused no observed failure. `--strict` makes it fail. |
| `skip` | The case does not apply. The reason is given. |
| `known` | A failure that the contract lists under `known-failures`. |
| `blocked` | An earlier failure prevented the case, or has the same cause. |
| `error` | The host, the machine or this tool was at fault. It is never a pass. |
"""


@click.command()
@click.argument("name", required=False, metavar="[CASE|GROUP]")
@click.option("--markdown", is_flag=True, help="Print the reference of all cases.")
def command(name: str | None, markdown: bool) -> None:
    """Say what a case requires, why, and the usual fix. With no CASE, list them."""
    if markdown:
        click.echo("\n".join(_render_reference()))
    elif name is None or name in GROUPS:
        for case in list_group_cases(name) if name else REGISTRY.list_cases():
            click.echo(f"{case.id:<30} {case.level:<5} {case.statement}")
    else:
        case = REGISTRY.find_case(name)
        click.echo(f"{case.id}   {case.statement}")
        fields = {"level": case.level, "why": case.why, "control": case.control.value, "fix": case.fix}
        for label, text in fields.items():
            click.echo(textwrap.fill(text, 100, initial_indent=f"  {label:<9} ", subsequent_indent=" " * 12))


def _render_reference() -> Iterator[str]:
    yield _INTRODUCTION
    for group in GROUPS:
        yield f"## {group}\n"
        for case in list_group_cases(group):
            yield f"### {case.id}\n"
            yield f"**{case.statement}**{' This case only warns.' if case.level == 'warn' else ''}\n"
            yield f"{case.why}\n\nControl: {case.control.value}\n\nFix: {case.fix}\n"
