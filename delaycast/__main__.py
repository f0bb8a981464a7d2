"""The `delaycast` program."""

import gc
import io
import os
import sys


def main() -> None:
    # Our matrices are too small to gain from BLAS threads, which spin on the cores that the prober needs.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    # Start-up makes many objects and little garbage.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # In a narrower locale a chart or a target's name would be a crash.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    from delaycast.errors import DelaycastError
    from delaycast.text import printable

    try:
        if sys.maxsize < 2**32:
            raise DelaycastError("this is a 32-bit Python, and delaycast needs a 64-bit one on 64-bit Linux")
        from delaycast.cli.app import build

        try:
            build(sys.argv[1:])(prog_name="delaycast")
        finally:
            sys.stdout.flush()
            gc.freeze()  # or the interpreter would search everything for cycles on its way out
    except DelaycastError as error:
        print("delaycast: " + "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print(f"delaycast: {error}", file=sys.stderr)
        # A normal exit would try again to flush what could not be written, and complain.
        os._exit(1)


if __name__ == "__main__":
    main()
