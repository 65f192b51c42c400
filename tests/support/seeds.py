"""These run generated programs, and say which one has failed."""

import argparse
import contextlib
import functools
import traceback


def try_seeds(check_seed, description, backends=()):
    """This gives the exit status. `check_seed` raises if a program differs, and says whether it was compiled."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("count", type=int, help="how many seeds to check")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    if backends:
        parser.add_argument("--backend", choices=backends, default=backends[0], help="reference compiles sooner")
    arguments = parser.parse_args()
    if backends:
        check_seed = functools.partial(check_seed, backend=arguments.backend)
    compiled = failed = 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        try:
            compiled += check_seed(seed)
        except Exception as failure:
            failed += 1
            print(f"seed {seed}:", *traceback.format_exception_only(failure), flush=True)
    print(f"{arguments.count} programs: {failed} failed, {compiled} compiled")
    return 1 if failed else 0


@contextlib.contextmanager
def noting(text):
    """A failure in the block also shows this text, which says what program was at fault."""
    try:
        yield
    except Exception as failure:
        failure.add_note(text)
        raise
