"""How often a slip in a derivation is named, on random problems with answers in four digits.

An answer that is the same as the right one in those digits holds no slip, and is left out.
"""

import sys
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import slips


def outcome(report, kind):
    if report.mistake is None or report.mistake.kind == "unexplained":
        return "unexplained" if report.mistake else report.verdict
    return "named" if report.mistake.kind == kind else "misnamed"


def count(lineup, problems, predictive):
    counts, keys = Counter(), ("mean", "variance") if predictive else ("m", "S")
    for p in map(slips.random_problem, range(problems)):
        right = slips.worked(p)
        for kind, slip in lineup.items():
            wrong = slip(p)
            same = all((slips.rounded(wrong[k]) == slips.rounded(right[k])).all() for k in keys)
            if kind == "none" or not same:
                counts[outcome(slips.checked(p, wrong, predictive), kind)] += 1
    return counts


def main(problems=200):
    outcomes = ["agree", "named", "unexplained", "inconclusive", "misnamed"]
    print(f"| Answers | Count | {' | '.join(outcomes)} |\n|---|{'---:|' * 6}")
    for title, lineup, predictive in [
        ("Right (4) and (5)", {"none": slips.worked}, False),
        ("Right (7) and (8)", {"none": slips.worked}, True),
        ("One slip in (4) and (5)", slips.OF_POSTERIOR, False),
        ("One slip in (7) and (8), given alone", slips.OF_PREDICTIVE, True),
        ("A slip that is not listed", slips.UNLISTED, False),
        ("The same, with (7) and (8) alone", slips.UNLISTED, True),
    ]:
        counts = count(lineup, problems, predictive)
        cells = " | ".join(f"{counts[each]:,}" for each in outcomes)
        print(f"| {title} | {counts.total():,} | {cells} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
