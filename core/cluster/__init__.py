"""Doing the same work on many studies, in this process or on a Ray cluster."""

from .spreading import each_of, spreading
from .tasks import Done, Setup, Task
