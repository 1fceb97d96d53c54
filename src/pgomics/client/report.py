"""The report on a dataset."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, cast

from pgomics.client.base import DatasetBase
from pgomics.report.findings import Findings

if TYPE_CHECKING:
    from pgomics.client.dataset import Dataset


@dataclass
class Report:
    """`html` is the page, and `findings` holds the tables in it."""

    findings: Findings
    html: str

    def __repr__(self) -> str:
        return f"<Report on {self.findings.info['name']!r}>"

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 80vh; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{escape(self.html)}"></iframe>'


class ReportMethods(DatasetBase):
    def report(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        color: str | None = None,
        collection: str | None = None,
        prepare: bool = True,
    ) -> Report:
        """One self-contained HTML page: data, sample quality, PCA, pairs, biclusters, and the SQL.

        It leaves nothing in the database.

        Args:
            path: A file to write the page to.
            color: The sample annotation to colour by; by default the one that best explains the
                first two components.
            collection: Gene sets to test the biclusters against.
            prepare: Filter, normalize and log raw counts first, and log linear intensities.
        """
        from pgomics.client.survey import surveying
        from pgomics.report import study

        with ThreadPoolExecutor(1) as artist:  # It draws while the server searches.
            with surveying(cast("Dataset", self), color, collection) as survey:
                findings = survey.overview(prepare=prepare)
                overview = artist.submit(study.overview, findings)
                survey.search()
            self._session.messages.progress("drawing", 0, 0)
            report = Report(findings, study.render(findings, overview.result()))
        if path is not None:
            Path(path).expanduser().write_text(report.html, encoding="utf-8")
        return report
