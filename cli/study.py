"""What `study` does."""

from argparse import Namespace
from typing import Any

from .. import studies
from . import answers, status
from .arguments import SEED
from .output import note
from .usage import given


def study(arguments: Namespace) -> int:
    """List the studies, run one or all, or mark a class. Returns the exit status."""
    if arguments.name is None:
        for name in studies.NAMES:
            print(f"{name:16} {studies.question(name)}")
        return 0
    defaults = {"out": "results", "seed": SEED}
    arguments = Namespace(**vars(arguments) | defaults | given(arguments, *defaults))
    if arguments.answers is not None:
        return answers.of_study(arguments)
    options = given(arguments, *studies.OPTIONS)
    if arguments.name != "all":
        return status.OF_VERDICT[_run(arguments.name, arguments, options, whole=True)]
    verdicts = []
    for name in studies.NAMES:
        own = {key: value for key, value in options.items() if studies.OPTIONS[key] == name}
        try:
            verdicts.append(_run(name, arguments, own, whole=False))
        except Exception as error:  # the other studies still run
            note(f"{name} failed: {str(error) or type(error).__name__}", "error")
    note(f"wrote {studies.write_gallery(arguments.out)}")
    if len(verdicts) < len(studies.NAMES):  # a study that could not run has no verdict
        return status.BAD_INPUT
    return status.of_verdicts(verdicts)


def _run(name: str, arguments: Namespace, options: dict[str, Any], *, whole: bool) -> str:
    result = studies.run(name, seed=arguments.seed, **options)
    folder = studies.write(name, result, arguments.out)
    print(result if whole else f"{name:16} {result.verdict}", flush=True)
    if whole:
        note(f"wrote {folder}")
    return result.verdict
