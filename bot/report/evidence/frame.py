"""What all HTML pages share. A page extends `page.html.j2`, and may import `parts.html.j2`."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bot.report import machine_code, summary, wording
from bot.report.evidence import plots


def render_page(package: str, template: str, **context: object) -> str:
    """`template` is a file in `package`. Every value is escaped."""
    return _environment(package).get_template(template).render(context)


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package, "."), PackageLoader("bot.report.evidence", ".")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.globals |= {"wording": wording, "machine_code": machine_code, "summary": summary, "plots": plots}
    environment.filters["prose"] = _prose
    return environment


def _printable(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return "\n".join(map(wording.printable, value.split("\n")))
    return value


def _prose(text: str) -> Markup:
    """Plain text whose `code spans` are shown as code."""
    parts = wording.printable(text).split("`")
    if len(parts) % 2 == 0:
        parts[-2:] = ["`".join(parts[-2:])]
    return Markup().join(Markup("<code>{}</code>").format(p) if at % 2 else p for at, p in enumerate(parts))
