"""The job store: jobs, chunks, leases, outcomes and owed callbacks. SQL only, no threads."""
