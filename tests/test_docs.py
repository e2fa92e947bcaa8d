"""The docs' commands and Python work as written, and the reference misses no option."""

import re
import subprocess

import pytest
from common import ROOT, tessera

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name
)
def test_a_pages_blocks_run_in_order(page):
    """Blocks marked `console` set up or install things, and are not run."""
    subprocess.run(["bash", "-euc", "".join(blocks(page, "sh"))], check=True)
    exec("".join(blocks(page, "python")), {})


def test_every_option_is_in_the_reference():
    reference = "".join((ROOT / "docs" / name).read_text() for name in ("options.md", "priors.md"))
    for option in set(re.findall(r"--[a-z-]+", tessera("--completion"))) - {"--help"}:
        assert re.search(rf"{option}\b", reference), option


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "models/README.md"]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
