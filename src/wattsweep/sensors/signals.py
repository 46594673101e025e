"""The signals that a terminal or a scheduler sends to all of a job's processes."""

import signal

FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
TO_THE_JOB = (*FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def leave_to_parent() -> None:
    """For a helper process, which must last until its parent closes its stdin."""
    for number in TO_THE_JOB:
        signal.signal(number, signal.SIG_IGN)
