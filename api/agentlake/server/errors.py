"""The errors that only a server raises."""

from agentlake_engine.errors import Error, LimitError


class BusyError(Error):
    """As many queries are running as may run at once."""

    code = "busy"


class WorkerLostError(Error):
    """The process that ran the query ended, or none could be started."""

    code = "worker_lost"


class UndeliveredError(WorkerLostError):
    """The worker had ended before it read the query, which another can therefore run."""


class InternalError(Error):
    """A fault of agentlake's own. The server's log has the traceback."""

    code = "internal"


class BodyTooLargeError(LimitError):
    """The request's body is past its limit."""


class MediaTypeError(Error):
    """The request's body is not declared as JSON."""

    code = "bad_media_type"


class UnauthorizedError(Error):
    """The request lacks the server's token."""

    code = "unauthorized"


class ForbiddenError(Error):
    """The request names a host, or comes from a page, that the server does not know."""

    code = "forbidden"


class ListenError(Error):
    """The server cannot listen at its address."""

    code = "listen_failed"
