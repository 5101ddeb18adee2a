class Fault(Exception):
    """The runner cannot do its work. The message names the cause and the remedy."""


class Refused(Exception):
    """The job's files are unfit to unpack, on this runner or any other."""


class Abandoned(BaseException):
    """Nobody waits for the job any longer. Like an interrupt, it passes ordinary handlers."""
