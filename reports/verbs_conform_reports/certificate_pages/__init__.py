"""The pages of a certificate.

A bundle carries the templates that its pages were made with, and `verify` fills them again to find
an edited page. The templates get plain data and only Jinja's own filters, so they need no code of
their time. To change a page, edit its template and add the new digest to editions.txt.
"""

import hashlib
import json
from pathlib import Path

from jinja2 import DictLoader, Environment, StrictUndefined

from ..certificate import Certificate
from ..codec import encode
from ..model import Results
from ..text import printable

PAGES = ("certificate.html", "report.html")
EDITIONS = Path(__file__).with_name("editions.txt")
Templates = dict[str, str]


def current_templates() -> Templates:
    paths = sorted(Path(__file__).with_name("templates").iterdir())
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def edition_of(templates: Templates) -> str:
    return hashlib.sha256(json.dumps(templates, sort_keys=True).encode()).hexdigest()


def is_known(templates: Templates) -> bool:
    """A template is a program, and could say anything. So only our own are ever filled."""
    listed = EDITIONS.read_text(encoding="utf-8").splitlines()
    return edition_of(templates) in listed or templates == current_templates()


def render(templates: Templates, results: Results, certificate: Certificate) -> dict[str, bytes]:
    jinja = Environment(
        loader=DictLoader(templates),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    data = json.loads(encode({"results": results, "certificate": certificate}))
    return {name: printable(jinja.get_template(name).render(data)).encode() for name in PAGES}
