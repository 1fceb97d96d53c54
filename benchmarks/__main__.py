"""Runs the usual jobs of the topics named on the command line, or of all."""

import pkgutil
import subprocess
import sys
from pathlib import Path

TOPICS = sorted(
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name not in ("__main__", "harness", "memory")
)

if unknown := set(sys.argv[1:]) - set(TOPICS):
    sys.exit(f"unknown topic {unknown.pop()}; choose among {', '.join(TOPICS)}")
for topic in sys.argv[1:] or TOPICS:
    print(f"\n## {topic}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{topic}"], check=True)
