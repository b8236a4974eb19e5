"""What a process does with work that it cannot do, though another machine might."""


class Failover:
    """Outside a cluster, there is nobody to take over."""

    def should_pause(self, *, is_stalled: bool) -> bool:
        """Whether to leave all torrents to others for now. Call this often, stalled or not."""
        return False

    def hand_off(self, job_id: int) -> bool:
        """This node cannot use the job's database. Whether another will now try."""
        return False

    def was_handed_off(self, job_id: int) -> bool:
        return False
