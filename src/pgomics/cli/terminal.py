"""What a command says while it works: notices and progress, on standard error."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from pgomics.cli.failures import tell
from pgomics.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress


class Terminal:
    """One line of progress at a time, and only if a person is watching."""

    def __init__(self, respell: Callable[[str], str]) -> None:
        self.respell = respell
        self.is_watched = sys.stderr.isatty()
        self._bar: Progress | None = None
        self._step: tuple[str, bool] | None = None

    def notice(self, message: str, hint: str | None = None) -> None:
        tell(NOTICE=self.respell(message), HINT=hint and self.respell(hint))

    def say(self, line: str) -> None:
        """Write a line of the result, to standard output."""
        self.pause()
        print(printable(line), flush=True)

    def progress(self, step: str, done: int = 0, total: int = 0) -> None:
        """Without a total, the bar only shows that work goes on."""
        if not self.is_watched:
            return
        if self._bar is None:
            self._bar = _new_bar()
            self._bar.start()
        if self._step != (step, bool(total)):
            self._step = step, bool(total)
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(printable(step), total=total or None)
        self._bar.update(self._bar.task_ids[0], completed=done, total=total or None)

    def pause(self) -> None:
        """Erase the bar, before something is written to standard output."""
        if self._bar is not None:
            self._bar.stop()
        self._bar = self._step = None


def _new_bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
