"""Doing the same work on many studies, in this process or on a Ray cluster."""

from .transfer import Parcel, Stamps, deliver, pack, stamps
