import time

from freeze_tool.support import tools


def test_work_that_has_not_started_when_the_block_ends_is_still_done():
    with tools.workers(1) as pool:
        pool.submit(time.sleep, 0.05)
        waiting = pool.submit(str, 7)
    assert waiting.result() == "7"
