"""The low-priority process in which networks are trained. Run as a module, this is that process."""

from delaycast.runtime.child import Child, serve

_HUNG_SECONDS = 300.0


class Trainer(Child):
    def __init__(self) -> None:
        super().__init__(__name__, "the trainer", _HUNG_SECONDS)


if __name__ == "__main__":
    import delaycast.forecast.fleet  # noqa: F401

    serve(niceness=19)
