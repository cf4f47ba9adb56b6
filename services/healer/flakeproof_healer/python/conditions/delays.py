"""What a busy machine does to threads, tasks and sleeps."""

from flakeproof_healer.python.conditions import PythonCondition

LATE_THREADS = PythonCondition(
    "threads that start late",
    "timing",
    [20, 300, 1500],
    lambda value: f"when threads start {value} ms late",
    is_rough=True,
    late="""
    import sys, threading, time
    def start_late(*event, sleep=time.sleep):
        sys.setprofile(None)
        sleep(VALUE / 1000)
    threading.setprofile(start_late)
    """,
)
LATE_TASKS = PythonCondition(
    "asyncio tasks that start late",
    "timing",
    [20, 300, 1500],
    lambda value: f"when asyncio tasks start {value} ms late",
    is_rough=True,
    late="""
    import asyncio
    async def after_a_while(work, sleep=asyncio.sleep):
        await sleep(VALUE / 1000)
        return await work
    def create_late(loop, work, create=asyncio.BaseEventLoop.create_task, **options):
        return create(loop, after_a_while(work) if loop.is_running() else work, **options)
    asyncio.BaseEventLoop.create_task = create_late
    """,
)
LONG_SLEEPS = PythonCondition(
    "sleeps that overrun",
    "timing",
    [5, 200],
    lambda value: f"when sleeps overrun by {value} ms",
    is_rough=True,
    late="""
    import functools, time
    time.sleep = functools.partial(lambda real, seconds: real(seconds + VALUE / 1000), time.sleep)
    """,
)
SWITCHES = PythonCondition(
    "threads that take turns",
    "timing",
    [1],
    lambda _: "when threads take turns at every line",
    is_rough=True,
    late="""
    import itertools, os, threading, time
    turns, project = itertools.count(), os.getcwd()
    def take_turns(frame, event, _, sleep=time.sleep):
        if frame.f_code.co_filename.startswith(project) and next(turns) < 5000:
            sleep(0.0002)
            return take_turns
    threading.settrace(take_turns)
    """,
)
