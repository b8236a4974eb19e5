"""The service's long waits, in one object. The manual states most of them.

Code reads a timer when it needs it and never at import, so a test can shorten it. Intervals
between polls, and limits that a protocol sets, stay beside their code.
"""

from dataclasses import dataclass


@dataclass
class Timers:
    """All are in seconds."""

    # Jobs and callbacks
    lease: float = 4  # how long a claim lasts unless it is renewed
    lease_renewal: float = 1  # between renewals
    drain: float = 1  # for the writes under way of a job that must end
    repeat_window: float = 600  # in which a session id stands for the same request
    unattended_patience: float = 24 * 3600  # for the database of a job that nobody waits for
    refusal_pause: float = 60  # before such a job tries a database that refused it
    callback_patience: float = 24 * 3600  # for which a callback is tried
    receiver_rest: float = 1  # between tries of a receiver that keeps failing

    # Databases
    database_check: float = 8  # for the check before a job is accepted
    database_silence: float = 10  # after which a transaction is reported as an outage
    login_pause: float = 15  # between tries of a refused password
    login_trust: float = 5  # for which an accepted password is not checked again

    # Caches, trackers and logs
    all_caches_patience: float = 300  # for caches that are all down
    one_cache_patience: float = 8  # for one that is down while another source is up
    cache_first_rest: float = 2  # before the first probe of a cache that is down
    cache_longest_rest: float = 15  # between later probes
    cache_control_gap: float = 0.5  # before a refusing cache is asked for a torrent it has given
    cache_doubt: float = 10  # for a cache that has given no torrent yet to give its first
    source_silence: float = 10  # without an answer, after which a source is failing
    source_unanswered: float = 0.5  # of silence, after which a request that is dropped is a fault
    tracker_first_rest: float = 30  # after a tracker fails
    tracker_longest_rest: float = 3600  # after it has failed many times
    log_quiet: float = 10  # without a change, after which a last line counts as whole
    harvest_batch: float = 3  # for harvested hashes to gather into a job
    dht_silence: float = 60  # without any node, after which a harvest fails

    # Clients and commands
    client_silence: float = 15  # for a request to begin, and for each read or write
    whole_request: float = 300  # for all of a request, so that a trickle ends too
    repeated_form: float = 30  # for a form's first sending to end, so that the second reports it
    restart_patience: float = 120  # for a service that restarts during a command
    digest_quiet: float = 2.0  # without a notification, after which a digest is sent

    # Clusters
    heartbeat: float = 2  # between a node's reports
    node_silence: float = 15  # without one, after which the node counts as gone
    message_lost: float = 5  # without a message for a free chunk, after which a node just claims it


timers = Timers()
