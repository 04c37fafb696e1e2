"""Keep threads from corrupting the process's warning filters."""

from threading import RLock

# `warnings.catch_warnings` saves and restores one global list, so two threads inside it at once
# leave each other's filters behind. Calls into dependencies that use it take this lock.
WARNINGS_LOCK = RLock()
