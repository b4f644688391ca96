"""Table to table, beside GeoPackage to GeoPackage.

Run ``python -m benchmarks.postgis ADDRESS FOLDER``, with a scratch database that has PostGIS. The map is made once,
as a file in FOLDER and as the table benchmark_ROWS. The table benchmark_out is replaced. Memory leaves out the server.
"""

import argparse
from pathlib import Path

from benchmarks.speed import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--jobs", nargs="*", default=["describe", "classify"])
    arguments = parser.parse_args()

    address, table = arguments.address, f"benchmark_{arguments.rows}"
    source, file = (arguments.folder.resolve() / f"{name}.gpkg" for name in (f"unsampled_{table}", table))
    if not file.exists():
        # sample is the command that comes nearest to a plain copy.
        run("benchmarks.maps", "swindon", arguments.rows, source)
        run("toposhape", "sample", source, "--size", 1, "-o", address, "--out-layer", table, "--overwrite")
        run("toposhape", "sample", source, "--size", 1, "-o", file)
        source.unlink()
    ways = {
        "GeoPackage": [file, "-o", "out.gpkg"],
        "PostGIS": [address, "--layer", table, "-o", address, "--out-layer", "benchmark_out", "--overwrite"],
    }
    print("| Job | From and to | Wall s | Peak MB |\n|---|---|---|---|")
    for job in arguments.jobs:
        for way, words in ways.items():
            timing, _ = run("toposhape", job, *words)
            print(f"| `{job}` | {way} | {timing.wall:.1f} | {timing.megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
