"""Builds an image in which a repository's tests run.

Every image has `python3` on PATH and the built project in the folder that FLAKEPROOF_PROJECT
names. All of it is readable by user 65534, and works with no network.
"""
