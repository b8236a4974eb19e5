"""How many of the public sample names get every stated field right, and at what cost."""

import time

from infoant.torrents.rules.release_model import model_release
from infoant.torrents.rules.releases import guess_release, plain_release
from tests.support.releases import is_right, parse, samples


def main() -> None:
    cases = samples()
    model_release("loads the model")
    parsers = {
        "Rules, then the model for what they leave": parse,
        "Rules alone": lambda name: guess_release(name).release,
    }
    print("| Parser | Every stated field right | Time for a name |\n|---|---|---|")
    for title, parser in parsers.items():
        began = time.perf_counter()
        releases = [parser(case["name"]) for case in cases]
        each = (time.perf_counter() - began) / len(cases)
        share = sum(map(is_right, cases, releases)) / len(cases)
        print(f"| {title} | {share:.0%} | {each * 1000:.2f} ms |")
    plain = sum(plain_release(case["name"], ()) is not None for case in cases)
    print(f"\nThe rules are sure of {plain} of {len(cases)}.")


if __name__ == "__main__":
    main()
