"""The date and the time of day, as Python code reads them."""

import calendar
from datetime import date, datetime

from flakeproof_healer.python.conditions import PythonCondition

_YEAR = date.today().year + 1
_LEAP_YEAR = next(year for year in range(_YEAR, _YEAR + 9) if calendar.isleap(year))
_MOMENTS = (
    datetime(_YEAR - 1, 12, 31, 23, 30),
    datetime(_YEAR, 1, 1, 0, 1),
    datetime(_YEAR, 1, 31, 12, 1),
    datetime(_LEAP_YEAR, 2, 29, 9, 5),
    datetime.fromisocalendar(_YEAR, 28, 7).replace(hour=18),
    datetime.fromisocalendar(_YEAR, 42, 3).replace(hour=14),
)
# The class is changed in place: a subclass would break isinstance, and pickles.
# Each reading keeps to `clock`: a test that mocks `time.time` does not stop the real others.
_READ_THROUGH_TIME = """
import ctypes, datetime, gc
clock = time.time
time.time_ns = lambda: int(clock() * 1e9)
for name in ("localtime", "gmtime"):
    setattr(time, name, functools.partial(
        lambda real, at=None: real(clock() if at is None else at), getattr(time, name)))
time.strftime = functools.partial(
    lambda real, local, form, at=None: real(form, at or local()), time.strftime, time.localtime)
gc.get_referents(vars(datetime.datetime))[0].update(
    now=classmethod(lambda cls, tz=None: cls.fromtimestamp(clock(), tz)),
    utcnow=classmethod(lambda cls: cls.now(datetime.timezone.utc).replace(tzinfo=None)))
ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))
"""

CLOCK = PythonCondition(
    "the date and time",
    "clock",
    [int(f"{moment:%Y%m%d%H%M}") for moment in _MOMENTS],
    lambda value: f"with the clock at {datetime.strptime(str(value), '%Y%m%d%H%M'):%a %F %R}",
    is_rough=True,
    early="""
import functools, time
shift = time.mktime(time.strptime("VALUE", "%Y%m%d%H%M")) - time.time()
time.time = functools.partial(lambda real: real() + shift, time.time)"""
    + _READ_THROUGH_TIME,
)
TICK = PythonCondition(
    "a clock that moves between readings",
    "clock",
    [1, 1000],
    lambda value: f"when the clock gains {value} ms at each reading",
    is_rough=True,
    early="""
import functools, itertools, time
readings = itertools.count()
time.time = functools.partial(lambda real: real() + next(readings) * VALUE / 1000, time.time)"""
    + _READ_THROUGH_TIME,
)
