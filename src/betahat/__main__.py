"""The `betahat` program."""

import gc
import sys


def run() -> None:
    # The libraries' objects live until exit, so the collector need never look at them.
    gc.disable()
    if len(sys.argv) > 2 and "--help" not in sys.argv:  # Help and completion need none of them.
        import betahat.api.fitting  # noqa: F401
    from betahat.cli.main import main

    gc.freeze()
    gc.enable()
    main()


if __name__ == "__main__":
    run()
