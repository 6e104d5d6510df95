"""MkDocs hooks, so that pages written for the repository also work as a site."""

import os
import re
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parent
OUTSIDE = {
    "index.md": DOCS.parent / "README.md",
    "contributing.md": DOCS.parent / "CONTRIBUTING.md",
    "changelog.md": DOCS.parent / "CHANGELOG.md",
}


class FencedExamples(griffe.Extension):
    """Markdown would take a bare doctest for a quotation."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(
                r"(?ms)^>>>.*?(?=\n\n|\Z)", r"```\n\g<0>\n```", obj.docstring.value
            )


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, path in OUTSIDE.items():
        files.append(File.generated(config, name, content=path.read_text()))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """The site has no sources, so a link to one becomes its path."""
    own = DOCS / page.file.src_uri
    folder = OUTSIDE.get(page.file.src_uri, own).parent
    moved = {path: DOCS / name for name, path in OUTSIDE.items()}

    def relinked(link: re.Match[str]) -> str:
        text, name, anchor = link.groups()
        target = (folder / name).resolve()
        if not target.exists():
            raise PluginError(f"{page.file.src_uri} links to {name}, which does not exist")
        target = moved.get(target, target)
        if target.is_relative_to(DOCS):
            return f"[{text}]({os.path.relpath(target, own.parent)}{anchor})"
        path = str(target.relative_to(DOCS.parent))
        return f"`{path}`" if text.strip("/") in path else f"{text} (`{path}`)"

    return re.sub(r"\[([^\]]*)\]\((?!http)([^)#]+)([^)]*)\)", relinked, markdown)
